"""The counts of a comparison, and the refusal of an import that contradicts the store."""

import numpy as np
import pytest

from roadice.errors import PreconditionError
from roadice.gateway.imports.comparison import compare_readings
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Station
from tests.gateway.imports.builders import build_weather, load_all_readings, run_import, shift_readings
from tests.support.gateway import NOW

STORED = {f"s{index}": build_weather(index) for index in range(30)}
FIRST = STORED["s0"]


def transform_column(readings, quantity, transform):
    values = readings.values.copy()
    values[:, quantity] = transform(values[:, quantity])
    return Readings(readings.times, values, readings.suspect)


def to_fahrenheit(readings):
    return transform_column(readings, Quantity.SURFACE_TEMP_C, lambda values: (values * 1.8 + 32).round(1))


@pytest.fixture(autouse=True)
def _store_readings(store):
    run_import(store, STORED)


@pytest.mark.parametrize(
    ("readings", "cause"),
    [
        ({key: shift_readings(rows, 8 * HOUR) for key, rows in STORED.items()}, "time shift of 8 h.*8 h earlier"),
        ({"s0": shift_readings(FIRST, -HOUR)}, "time shift of 1 h.*later"),
        ({"s0": shift_readings(FIRST, 23 * HOUR // 4)}, "time shift of 5.75 h"),  # it meets no stored timestamp
        ({"s0": to_fahrenheit(FIRST)}, "new surface_temp_c is the stored one in °F"),
        ({key: to_fahrenheit(rows[-1:]) for key, rows in STORED.items()}, "in °F"),
        ({"s0": transform_column(FIRST, Quantity.WIND_SPEED_MS, lambda values: values / 3.6)}, "stored wind.*km/h"),
        (STORED | {"s1": STORED["s2"], "s2": STORED["s1"]}, "swapped stations.*station s[12] equal.*for s[12]"),
        (
            {"s0": transform_column(FIRST, Quantity.SURFACE_TEMP_C, lambda _: FIRST.values[:, Quantity.AIR_TEMP_C])},
            "swapped columns.*surface_temp_c is the stored air_temp_c",
        ),
        ({"s0": build_weather(99)}, "No time shift, unit or swap"),
    ],
)
def test_contradicting_import_is_refused_with_its_cause_and_writes_nothing(store, readings, cause):
    revision = store.get_changes([]).revision
    with pytest.raises(PreconditionError, match=cause):
        run_import(store, readings, [Station("new", 54, 23)])
    assert store.get_changes([]).revision == revision


@pytest.mark.parametrize(
    "readings",
    [
        STORED,
        {"s0": transform_column(FIRST, Quantity.AIR_TEMP_C, lambda values: values + 0.04)},
        {"s0": transform_column(FIRST, Quantity.AIR_TEMP_C, lambda values: values + 5 * (np.arange(len(values)) < 25))},
        {"s0": shift_readings(build_weather(99), 300)},
        {"s0": shift_readings(FIRST[:100], 30 * HOUR)},
    ],
    ids=["repeated", "rounded", "corrected", "between", "later"],
)
def test_ordinary_import_is_accepted(store, readings):
    assert compare_readings(store, readings).describe_refusal() is None


def test_counts_distinguish_added_changed_and_repeated_values(store):
    columns = {Quantity.SURFACE_TEMP_C: [FIRST.values[0, 0], 40, 1], Quantity.GRIP: [0.8, np.nan, 0.7]}
    comparison = compare_readings(store, {"s0": Readings.from_columns([*FIRST.times[:2], NOW], columns)})
    assert (comparison.added_reading_count, comparison.added_value_count) == (1, 3)
    assert (comparison.changed_value_count, comparison.repeated_value_count) == (1, 1)


def test_only_a_forced_import_replaces_ice(store):
    def import_state(state, **options):
        result = run_import(store, {"a": Readings.from_columns([NOW], {Quantity.SURFACE_STATE: state})}, **options)
        return load_all_readings(store)["a"].values[0, Quantity.SURFACE_STATE], result.kept_frozen_count

    assert import_state(SurfaceState.ICE) == import_state(SurfaceState.ICE) == (SurfaceState.ICE, 0)
    assert import_state(SurfaceState.WET) == (SurfaceState.ICE, 1)
    assert import_state(SurfaceState.WET, force=True) == (SurfaceState.WET, 0)
