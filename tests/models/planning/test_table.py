import pytest

from roadice.models.decisions.salting import SALT_FRACTIONS, SPREADING_LOSSES
from roadice.models.planning.table import load_default_table, load_table, read_default_text


def test_printed_default_loads_as_saved_on_windows(tmp_path):
    path = tmp_path / "table.toml"
    path.write_text(read_default_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_table(path).model_dump() == load_default_table().model_dump()


def test_default_materials_leave_the_salt_that_the_heat_balance_assumes():
    materials = load_default_table().material
    assert {material.name: material.salt_fraction for material in materials} == SALT_FRACTIONS
    assert {material.name: material.spreading_loss for material in materials} == SPREADING_LOSSES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("truck_capacity_t", "truck_capacity", "operations, truck_capacity: no such key here; did you mean truck_cap"),
        ("lane_width_m = 3.5", "lane_width_m = 350", "operations, lane_width_m: .* equal to 6, not '350'"),
        ("lane_width_m = 3.5", "lane_width_m = 3,5", "as UTF-8 TOML: .*line 6"),
        ("dry_salt = 10", "rock_salt = 10", "rule 2, rates: 'rock_salt' is not one of the materials"),
        ("dry_salt = 10", "dry_salt = nan", "rule 2, rates, dry_salt"),
        ('["snow"]', '["sleet"]', "rule 6, hazards 1: Input should be 'frost'"),
        ('["lying_snow"]', '["snow"]', "no .*rule.* lists these hazards: lying_snow"),
        ("min_temp_c = -10", "min_temp_c = -30", "material 1: min_temp_c=-30 is below -21.6"),
        ('name = "brine"', 'name = "Dry salt"', "the same name"),
    ],
)
def test_error_names_the_key_and_the_cause(tmp_path, old, new, message):
    path = tmp_path / "table.toml"
    path.write_text(read_default_text().replace(old, new), encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        load_table(path)
