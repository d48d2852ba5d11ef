import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadice.models.domain.arrays import HOUR, MINUTE
from roadice.models.domain.readings import Quantity, Readings, SurfaceState
from roadice.models.domain.station import Fault, Outage, Station
from roadice.models.quality.checks import QUALITY_LOOKBACK_S, QualityFlag, clean_readings

NAN = np.nan
ROAD, AIR = Quantity.SURFACE_TEMP_C, Quantity.AIR_TEMP_C
STATION = Station("a", 55, 24)
WINTER_NIGHT, SUMMER_NOON = 1_705_280_400, 1_718_445_600  # at STATION
FLAG_SYMBOLS = {
    QualityFlag.GOOD: ".",
    QualityFlag.RANGE: "R",
    QualityFlag.SPIKE: "^",
    QualityFlag.STUCK: "=",
    QualityFlag.FLICKER: "F",
    QualityFlag.ECHO: "E",
    QualityFlag.INCONSISTENT: "I",
}


def create_readings(values, step_min=15, quantity=ROAD, other_columns=None):
    times = np.arange(len(values)) * step_min * MINUTE
    return Readings.from_columns(times, {quantity: values} | (other_columns or {}))


def compute_flag_symbols(values, step_min=15, quantity=ROAD, other_columns=None):
    """Return the flags of `values` as a string of FLAG_SYMBOLS."""
    flags = clean_readings(create_readings(values, step_min, quantity, other_columns)).flags
    return "".join(FLAG_SYMBOLS[flag] for flag in flags[:, quantity])


def compute_last_flags(columns, start=WINTER_NIGHT, outages=()):
    """Return the lower-case flag names of the road and the air in the last row of readings 15 minutes apart."""
    row_count = max(np.size(values) for values in columns.values())
    readings = Readings.from_columns(start + np.arange(row_count) * 15 * MINUTE, columns)
    flags = clean_readings(readings, outages, STATION).flags
    return tuple(QualityFlag(flag).name.lower() for flag in flags[-1, [ROAD, AIR]])


@pytest.mark.parametrize(
    ("values", "step_min", "expected"),
    [
        ([1, 89.6, 1.1, -70, NAN], 15, ".R.R."),
        ([1, 1.1, 9.2, 1.2, 1.1], 15, "..^.."),
        ([1, 1.1, -7, 1.2], 1, "..^."),
        ([1, 1.1, 9.2, 1.2], 60, "..^."),
        ([1, 1.1, NAN, 16, NAN, 1.2], 15, "...^.."),
        ([1, 1.1, 21, 22, 20, 1.2, 1.1], 15, "..^^^.."),  # a run of spikes
        ([1, 1.1, -25, -25, -25, 1.2], 15, "..^==."),
        ([12, 12.2, 4, 3.5, 3.2], 15, "..^.."),  # hail on a warm road: a real step
        ([8, 12, 17, 13, 18, 23, 18], 15, "......."),  # sun and cloud in March
        ([-3, 1, 9, 18, 24], 60, "....."),  # a spring morning
        ([-3, 12, 20, 6], 180, "...."),
    ],
)
def test_range_and_spike_flags(values, step_min, expected):
    assert compute_flag_symbols(values, step_min) == expected


@pytest.mark.parametrize(
    ("values", "state", "expected"),
    [
        ([7.5] + [7.7] * 7 + [7.8], NAN, "......==."),
        ([0.3] + [0] * 15, SurfaceState.WET, "..............=="),  # freezing
        ([0.3] + [-0.2] * 9, NAN, ".........."),
        ([0.3] + [0] * 7, SurfaceState.DRY, "......=="),
        ([3] + [4] * 15, NAN, "..............=="),  # whole degrees
    ],
)
def test_flatline_limit_depends_on_phase_change_and_resolution(values, state, expected):
    assert compute_flag_symbols(values, 60, other_columns={Quantity.SURFACE_STATE: state}) == expected


@pytest.mark.parametrize(
    ("quantity", "value", "is_stuck"),
    [
        (Quantity.WIND_SPEED_MS, 0, False),
        (Quantity.WIND_SPEED_MS, 3.2, True),
        (Quantity.HUMIDITY_PCT, 100, False),
        (Quantity.GROUND_TEMP_C, 5, False),
        (Quantity.SUBSURFACE_TEMP_C, -0.5, False),
        (Quantity.SUBSURFACE_TEMP_C, -5.9, True),
    ],
)
def test_calm_fog_and_deep_ground_may_be_constant(quantity, value, is_stuck):
    assert ("=" in compute_flag_symbols([value] * 30, 60, quantity)) == is_stuck


def test_road_value_after_a_gap_is_compared_with_the_air():
    assert compute_flag_symbols([1, 16], 300, other_columns={AIR: [0, 1]}) == ".^"
    assert compute_flag_symbols([1, 16], 300, other_columns={AIR: [0, 9]}) == ".."


def test_road_sensor_that_copies_the_air_is_flagged():
    air_c = np.arange(13) / 10
    assert compute_flag_symbols(air_c, other_columns={AIR: air_c}) == "..........EEE"
    assert compute_flag_symbols(air_c + np.arange(13) % 5 // 4 / 10, other_columns={AIR: air_c}) == "............."


def test_oscillating_state_keeps_its_slippery_readings():
    assert (
        compute_flag_symbols([SurfaceState.DRY, SurfaceState.ICE] * 5, quantity=Quantity.SURFACE_STATE) == "......F.F."
    )


def test_suspect_bits_and_outages_affect_only_their_own_sensor():
    readings = create_readings([1, 2, 3, 4], other_columns={Quantity.SURFACE_TEMP_2_C: [1, 2, 3, 4]})
    readings.suspect[0] = 1 << ROAD
    cleaned = clean_readings(readings, [Outage(Quantity.SURFACE_TEMP_2_C, Fault.MUTED, 15 * MINUTE, 45 * MINUTE)])
    good = QualityFlag.GOOD
    assert cleaned.flags[:, [ROAD, Quantity.SURFACE_TEMP_2_C]].T.tolist() == [
        [QualityFlag.SUSPECT, good, good, good],
        [good, QualityFlag.MUTED, QualityFlag.MUTED, good],
    ]
    np.testing.assert_array_equal(cleaned.values[:, Quantity.SURFACE_TEMP_2_C], [1, NAN, NAN, 4])
    assert cleaned.raw.values[:, Quantity.SURFACE_TEMP_2_C].tolist() == [1, 2, 3, 4]


@pytest.mark.slow
@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_flags_depend_only_on_the_lookback(seed):
    rng, row_count = np.random.default_rng(seed), 90
    intervals_s = rng.choice([MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 4 * HOUR], row_count, p=[0.1, 0.4, 0.42, 0.06, 0.02])
    times = np.cumsum(intervals_s)
    max_run_length = rng.choice([2, 6, 30])
    levels_c = rng.choice([0, 0.1, 1, 2, 9, -25, 20], row_count)
    road_c = np.repeat(levels_c, rng.integers(1, max_run_length, row_count))[:row_count]
    road_c[rng.random(row_count) < 0.1] = NAN
    air_c = np.where(rng.random(row_count) < 0.97, road_c, 3)
    states = rng.choice([SurfaceState.DRY, SurfaceState.ICE], row_count)
    readings = Readings.from_columns(times, {ROAD: road_c, AIR: air_c, Quantity.SURFACE_STATE: states})
    expected = clean_readings(readings, (), STATION).flags
    for row in range(1, row_count, 3):
        tail = readings.select_time_range(times[row] - QUALITY_LOOKBACK_S, times[row])
        np.testing.assert_array_equal(clean_readings(tail, (), STATION).flags[-1], expected[row])


@pytest.mark.parametrize(
    ("road_c", "air_c", "other_columns", "start", "expected"),
    [
        (45, -2, {}, WINTER_NIGHT, ("inconsistent", "good")),
        (55, 27, {}, SUMMER_NOON, ("good", "good")),
        (-8, 5, {}, WINTER_NIGHT, ("good", "good")),  # a thaw over a frozen road
        (-25, 8.5, {Quantity.DEW_POINT_C: 5}, WINTER_NIGHT, ("inconsistent", "good")),
        (-25, 8.5, {Quantity.SURFACE_TEMP_2_C: 7}, WINTER_NIGHT, ("inconsistent", "good")),
        (-25, 8.5, {}, WINTER_NIGHT, ("inconsistent", "inconsistent")),  # no evidence for either sensor
        (-2, 45, {Quantity.SUBSURFACE_TEMP_C: 0}, WINTER_NIGHT, ("good", "inconsistent")),
        (-1, -34, {Quantity.DEW_POINT_C: -2}, WINTER_NIGHT, ("good", "inconsistent")),
        ([-2] + [-2.1, -2] * 4, [-1] + [45.1, 45] * 4, {}, WINTER_NIGHT, ("good", "inconsistent")),  # the air moved
        ([-2] + [7.1, 7] * 6, [-1] + [-1.1, -1] * 6, {}, WINTER_NIGHT, ("inconsistent", "good")),  # a step in the dark
        ([-2] + [7.1, 7] * 6 + [-2, -2.1], -1, {}, WINTER_NIGHT, ("good", "good")),  # and its return
        ([-2] + [5.1, 5] * 6, [-1] + [7.1, 7] * 6, {}, WINTER_NIGHT, ("good", "good")),  # föhn lifts both
        ([-2, 45], [-1, NAN], {}, WINTER_NIGHT, ("spike", "good")),
        ([NAN, 45], [-1, NAN], {}, WINTER_NIGHT, ("inconsistent", "good")),  # each value has its own time
    ],
)
def test_road_and_air_must_be_physically_consistent(road_c, air_c, other_columns, start, expected):
    assert compute_last_flags({ROAD: road_c, AIR: air_c} | other_columns, start) == expected


def test_air_sensor_in_an_outage_is_no_evidence_against_the_road():
    outages = [Outage(AIR, Fault.MUTED, 0)]
    assert compute_last_flags({ROAD: 1, AIR: -40}, outages=outages) == ("good", "muted")


@pytest.mark.parametrize(
    ("values", "step_min", "expected"),
    [
        ([-2.1, -2.2, -2.2, -2.3, 0, 0, 0, 0, 0], 15, ".......=="),
        ([-0.5, -0.6, -0.7, 0, 0, 0, 0, 0], 15, "......=="),
        ([-1.9, -2.1, -2.4, 2, 2, 2], 60, "....=="),
        ([-2.6, -1.7, -0.7, 0, 0, 0, 0, 0, 0], 15, "........."),  # a thaw
        ([-0.3, -0.2, -0.1, 0, 0, 0, 0, 0, 0], 15, "........."),
        ([-3, -2, -2, -1, -1, -1, -1, -1, -1], 15, "........."),  # whole degrees
        ([-1.7, -1.1, -1.1, -0.6, -0.6, -0.6, -0.6, -0.6], 15, "........"),  # whole degrees Fahrenheit
    ],
)
def test_placeholder_constant_is_flagged_within_an_hour_and_a_thaw_is_not(values, step_min, expected):
    assert compute_flag_symbols(values, step_min, other_columns={Quantity.SURFACE_STATE: SurfaceState.WET}) == expected


def test_state_sensor_that_was_stuck_on_dry_is_accepted_when_it_reports_ice():
    readings = create_readings([SurfaceState.DRY, SurfaceState.ICE], quantity=Quantity.SURFACE_STATE)
    flags = clean_readings(readings, [Outage(Quantity.SURFACE_STATE, Fault.STUCK, 0)]).flags
    assert flags[:, Quantity.SURFACE_STATE].tolist() == [QualityFlag.STUCK, QualityFlag.GOOD]
