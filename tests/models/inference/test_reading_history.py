import numpy as np
import pytest

from roadice.models.domain.arrays import DAY
from roadice.models.domain.readings import Quantity, merge_readings
from roadice.models.features.signals import derive_signals
from roadice.models.inference.live.reading_history import ReadingHistory
from roadice.models.quality.checks import clean_readings
from tests.support.outlook import STATION, build_readings


@pytest.mark.parametrize("seed", range(4))
def test_history_equals_cleaning_all_readings_as_the_buffers_grow_and_drop_rows(seed):
    rng, readings = np.random.default_rng(seed), build_readings(-2, hour_count=120)
    readings.values[rng.integers(len(readings), size=6), Quantity.SURFACE_TEMP_C] += 20
    history, end = ReadingHistory(STATION, ()), 0
    while end < len(readings):
        end = min(end + int(rng.integers(1, 25)), len(readings))
        recent = readings[max(end - 30, 0) : end]
        for rows in np.array_split(rng.permutation(len(recent)), 3):
            history.merge_readings(recent[rows])
        cutoff = int(recent.times[-1]) - 2 * DAY
        history.drop_readings(before=cutoff)

        cleaned = clean_readings(merge_readings([readings[:end]]), (), STATION)
        first, signals = int(readings.times.searchsorted(cutoff)), derive_signals(cleaned)
        columns = np.r_[0, 1 + first : 1 + end]
        assert history.cleaned.raw == cleaned.raw[first:]
        np.testing.assert_array_equal(history.cleaned.flags, cleaned.flags[first:])
        np.testing.assert_array_equal(history.signals.times, signals.times[columns])
        np.testing.assert_array_equal(history.signals.values, signals.values[:, columns])


def test_merge_returns_the_earliest_changed_time_and_none_for_repeats():
    readings, history = build_readings(-2), ReadingHistory(STATION, ())
    assert history.merge_readings(readings[:-1]) == readings.times[0]
    assert history.merge_readings(readings[10:20]) is None
    assert history.merge_readings(readings[-5:]) == readings.times[-1]
