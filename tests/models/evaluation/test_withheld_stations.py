import pandas as pd
import pytest

from roadice.models.evaluation.withheld_stations import forecast_withheld_stations, split_withheld_stations
from tests.support.roads import create_station

STATIONS = [create_station(km) for km in (0, 20, 40, 200)]


def create_table(values_by_station):
    rows = [
        {"station_id": station_id, "issued_at": pd.Timestamp("2022-01-10", tz="UTC"), "lead_min": lead_min}
        | {
            "surface_now_c": temp_c,
            "surface_temp_c": temp_c,
            "surface_temp_p10_c": temp_c - 1,
            "surface_temp_p90_c": temp_c + 1,
        }
        | dict.fromkeys(("p_freeze", "p_ice", "p_slippery"), probability)
        for station_id, (temp_c, probability) in values_by_station.items()
        for lead_min in (60, 720)
    ]
    return pd.DataFrame(rows)


def test_a_withheld_station_is_forecast_from_the_others_only():
    table = create_table({"km0": (-2, 1.0), "km20": (30, 0.9), "km40": (0, 0.1), "km200": (0, 0.1)})
    result = forecast_withheld_stations(table, *split_withheld_stations(STATIONS, ["km20", "km200"]))
    assert result.station_id.tolist() == ["km20"] * 2  # km200 is out of range
    row = result.iloc[0]
    values = row[["surface_temp_c", "p_slippery_now", "p_slippery", "p_slippery_total"]].tolist()
    assert values == pytest.approx([-1, 0.5, 0.1, 0.55], abs=0.001)
    assert row.surface_temp_p90_c - row.surface_temp_p10_c > 2
    assert row.level == "red"


@pytest.mark.parametrize(("ids", "message"), [(["x"], "not listed"), ([s.id for s in STATIONS], "none is left")])
def test_invalid_ids_are_refused(ids, message):
    with pytest.raises(ValueError, match=message):
        split_withheld_stations(STATIONS, ids)
