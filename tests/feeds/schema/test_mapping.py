import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.readings import SurfaceState
from tests.feeds.assertions import get_row_values
from tests.feeds.builders import (
    build_csv,
)


def test_mapping_sets_columns_units_missing_values_and_codes(read_batch):
    toml = """
        missing = [-999, "kaputt"]
        state_codes = { 0 = "dry", 1 = "ice", glatt = "ice" }
        ignore = ["air temp"]
        [columns]
        surface_temp_c = { column = "Fahrbahn", unit = "0.1 C", missing = [1001] }
        surface_state = "Zustand"
        dew_point_c = "Taupunkt (°F)"
        grip = "Grif"
    """
    batch = read_batch(
        build_csv(
            "FAHRBAHN,Zustand,Taupunkt (°F),air temp", "-15,1.0,23,1", "1001,Glatt,kaputt,1", "-999.0,-1,,1", ",-999,,1"
        ),
        toml=toml,
    )
    readings = batch.readings["A"]
    assert get_row_values(readings) == {"surface_temp_c": -1.5, "surface_state": SurfaceState.ICE, "dew_point_c": -5}
    assert get_row_values(readings, 1) == {"surface_state": SurfaceState.ICE}
    assert get_row_values(readings, 2) == {}  # the unlisted code -1 is not the code 1
    assert (len(readings), batch.report.empty_row_count) == (3, 1)
    assert "the mapping's column is not in the file for: grip" in batch.report.notes


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('time_zone = "UTC"', "time_zone: no such setting; did you mean timezone"),
        ('timezone = "Asia/Shangai"', "did you mean Asia/Shanghai"),
        ('encoding = "base64"', "not a known text encoding"),
        ('state_codes = "mine"', "not one of the lists ntcip"),
        ('state_codes = { 1 = "icey" }', "not a known word"),
        ('[columns]\nsurface_temp = "x"', "did you mean surface_temp_c"),
        ('[columns]\nair_temp_c = { column = "x", unit = "mph" }', "not one of: °C, °F"),
        ("format = 2", "format"),
        ("timezone = UTC", "not TOML"),
    ],
)
def test_invalid_mapping_error_names_cause(write_file, toml, message):
    with pytest.raises(InputError, match=message):
        load_mapping(write_file(toml, "mapping.toml"))


def test_unknown_mapping_error_lists_builtin_mappings():
    with pytest.raises(InputError, match="datex, digitraffic, eismoinfo, eismoinfo-log"):
        load_mapping("eismo")
