import pytest

from roadice.errors import InvalidError
from roadice.models.domain.arrays import HOUR
from roadice.models.planning.edits import ItemEdit, apply_edits
from roadice.models.planning.items import PlanAction
from tests.support.gateway import NOW
from tests.support.plans import PlanScenario


def edit_plan(*edits):
    scenario = PlanScenario().add_frost()
    edits = [ItemEdit(**{"item_number": 1} | edit) for edit in edits]
    return apply_edits(scenario.build_items(), edits, scenario.table, {"A1": HOUR})


def test_edit_of_a_part_splits_the_item_and_recomputes_each_quantity():
    items = edit_plan({"start_km": 15, "end_km": 5, "material": "Dry salt", "rate_g_m2": 100})
    rows = [
        (item.number, item.end_km, item.is_edited, item.passes[0].tonnes, item.passes[0].load_count) for item in items
    ]
    assert rows == [(2, 5, False, 0.56, 1), (1, 15, True, 14, 2), (3, 20, False, 0.56, 1)]
    assert items[1].passes[0].material == "dry_salt"


def test_passes_are_added_in_order_of_time_and_removed():
    earlier = {"pass_number": 2, "start_by": NOW + 5 * HOUR}
    [item] = edit_plan(earlier)
    assert [(planned.leave_by - NOW) // HOUR for planned in item.passes] == [4, 12]
    [item] = edit_plan(earlier, {"remove_pass": True}, {"remove_pass": True})
    assert (item.action, item.reason, item.passes) == ("none", "officer", ())


def test_edit_that_changes_nothing_is_not_marked():
    assert edit_plan({"rate_g_m2": 8, "start_km": 0.0004, "end_km": 20}) == edit_plan()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"item_number": 2}, "item_number=2"),
        ({"end_km": 25}, "not within item 1"),
        ({"start_km": 20}, "both 20"),
        ({"material": "sugar"}, "not one of prewetted_salt"),
        ({"rate_g_m2": 0}, "only for a pass that ploughs"),
        ({"pass_number": 2}, "requires start_by"),
        ({"pass_number": 3}, "has 1 passes"),
        ({"action": PlanAction.NONE, "rate_g_m2": 5}, "takes no material"),
    ],
)
def test_invalid_edit_is_named(edit, message):
    with pytest.raises(InvalidError, match=message):
        edit_plan(edit)
