from roadice.models.domain.readings import SurfaceState
from tests.feeds.assertions import get_row_values, get_suspect_names


def test_long_table_is_pivoted_with_units(read_batch):
    rows = ["Road temp,23,F", "air temp,-1,°C", "volts,12,V", "road state,ice,"]
    text = "station,time,parameter,value,unit\n" + "".join(f"A,2024-01-14 10:00,{cells}\n" for cells in rows)
    assert get_row_values(read_batch(text).readings["A"]) == {
        "surface_temp_c": -5,
        "surface_state": SurfaceState.ICE,
        "air_temp_c": -1,
    }


def test_reliability_column_flags_individual_values(read_batch):
    rows = ["road temp,4,FAULTY", "air temp,1,UNKNOWN", "dew point,0,SUSPICIOUS"]
    text = "station,time,sensor,value,reliability\n" + "".join(f"A,2024-01-14 10:00,{cells}\n" for cells in rows)
    assert get_suspect_names(read_batch(text).readings["A"]) == {"surface_temp_c", "dew_point_c"}
