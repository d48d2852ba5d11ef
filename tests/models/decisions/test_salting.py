from dataclasses import replace

import pytest

from roadice.models.decisions.alert_rules import StationAlertInput
from roadice.models.decisions.salting import CancellationReason, SaltingRun, derive_treatments
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.station import Treatment

RUN = SaltingRun("1", "officer", start=HOUR, end=7 * HOUR, station_ids=("a",))
INITIAL_ICE = (("a", CancellationReason.ICE),)


@pytest.mark.parametrize(
    ("initial_conditions", "station", "expected"),
    [
        ((), StationAlertInput("a", HOUR + 1, has_precipitation=True), CancellationReason.PRECIPITATION),
        ((), StationAlertInput("a", HOUR + 1, is_slippery=True), CancellationReason.ICE),
        ((), StationAlertInput("a", HOUR, is_slippery=True), None),
        ((), StationAlertInput("a", HOUR, freezing_rain=True), CancellationReason.FREEZING_RAIN),
        ((), StationAlertInput("other", 2 * HOUR, is_slippery=True), None),
        (INITIAL_ICE, StationAlertInput("a", 2 * HOUR, is_slippery=True), None),
        (INITIAL_ICE, StationAlertInput("a", 2 * HOUR + 1, is_slippery=True), CancellationReason.ICE),
        (
            INITIAL_ICE,
            StationAlertInput("a", HOUR + 1, is_slippery=True, has_precipitation=True),
            CancellationReason.PRECIPITATION,
        ),
    ],
)
def test_new_ice_or_precipitation_cancels_a_run(initial_conditions, station, expected):
    run = replace(RUN, initial_conditions=initial_conditions)
    assert run.find_cancellation_reason([station]) == (expected and ("a", expected))


def test_treatment_lasts_at_least_12_hours():
    assert list(derive_treatments([RUN])) == [("a", Treatment(HOUR, 13 * HOUR))]
