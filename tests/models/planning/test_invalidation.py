import numpy as np
import pytest

from roadice.models.domain.arrays import HOUR
from roadice.models.domain.stretch import Direction, Stretch
from roadice.models.planning.dosing.past_runs import PastRun
from roadice.models.planning.edits import ItemEdit, apply_edits
from roadice.models.planning.invalidation import find_conflicts
from roadice.models.planning.items import PlanAction
from roadice.models.planning.layout import NO_DEPOT
from tests.support.gateway import NOW
from tests.support.plans import PLAN_END, PlanScenario


def list_conflicts(scenario, *edits, elapsed_hours=1):
    """Compare `scenario` with a plan for light frost on km 0 to 10 from hour 14."""
    advice = PlanScenario().add_frost(km=(0, 10)).build_items()
    items = apply_edits(advice, edits, scenario.table, {"A1": HOUR})
    conflicts = find_conflicts(scenario.assess_needs(elapsed_hours), NO_DEPOT, items, advice, NOW, PLAN_END)
    return [(conflict.kind, conflict.start_km, conflict.end_km) for conflict in conflicts]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"start": 13, "temp_c": -3}, []),
        ({"start": 18}, []),
        ({"temp_c": -5.5}, []),  # just across a boundary of the table
        ({"probability": 0.15}, []),
        ({"start": 10}, [("earlier", 0, 10)]),
        ({"temp_c": -8}, [("heavier", 0, 10)]),
        ({"temp_c": -13}, [("too_cold", 0, 10)]),
        ({"km": (0, 14)}, [("new_hazard", 10, 14)]),
        ({"probability": 0.02}, [("not_needed", 0, 10)]),
        ({"start": 0, "probability": np.nan}, [("forecast_lost", 0, 10)]),
    ],
)
def test_only_a_material_change_is_a_conflict(changes, expected):
    assert list_conflicts(PlanScenario().add_frost(**{"km": (0, 10)} | changes)) == expected


def test_hazard_after_the_plans_end_is_no_conflict():
    assert list_conflicts(PlanScenario().add_frost(km=(0, 10)).add_frost(24, 30, km=(10, 20))) == []


def test_officers_decision_is_no_conflict_until_the_forecast_worsens():
    decline = ItemEdit(item_number=1, action=PlanAction.NONE)
    assert list_conflicts(PlanScenario().add_frost(km=(0, 10)), decline) == []
    assert list_conflicts(PlanScenario().add_frost(km=(0, 10), snow_mm=1), decline) == [("heavier", 0, 10)]
    precaution = ItemEdit(item_number=2, rate_g_m2=10, start_by=NOW + 12 * HOUR)
    assert list_conflicts(PlanScenario().add_frost(km=(0, 10)), precaution) == []
    assert list_conflicts(PlanScenario().add_frost(), precaution) == []


def test_completed_pass_is_a_conflict_only_once_its_salt_is_washed_off():
    scenario = PlanScenario().add_frost(km=(0, 10))
    scenario.runs = [PastRun(Stretch("A1", Direction.BOTH, 0, 10), NOW + 11 * HOUR, "prewetted_salt", 8)]
    assert list_conflicts(scenario, elapsed_hours=13) == []
    scenario.precipitation_at[:] = NOW + 12 * HOUR
    assert list_conflicts(scenario, elapsed_hours=13) == [("new_hazard", 0, 10)]
