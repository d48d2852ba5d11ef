import pytest

from roadice.models.planning.tracks import DrivenRun, TrackFix, find_driven_runs, subtract_logged_runs


def list_runs(kilometres, rates=None, roads=None, interval_s=60):
    rows = zip(roads or "A" * len(kilometres), kilometres, rates or [10] * len(kilometres), strict=True)
    fixes = [
        TrackFix(index * interval_s, road.strip() or None, km, rate) for index, (road, km, rate) in enumerate(rows)
    ]
    return [(run.road, run.entry_km, run.exit_km, run.rate_g_m2) for run in find_driven_runs(fixes)]


def test_run_ends_at_a_turn_a_pause_and_a_change_of_rate():
    assert list_runs([0, 1, 2, 1]) == [("A", 0, 2, 10), ("A", 2, 1, 10)]
    assert list_runs([0, 1, 2, 3], [10, 0, 10, 0]) == [("A", 0, 1, 10), ("A", 2, 3, 10)]
    assert list_runs([0, 1, 2, 3], [10, 11, 20, 0]) == [("A", 0, 2, 10.5), ("A", 2, 3, 20)]


def test_standing_noise_and_a_junction_do_not_end_a_run():
    assert list_runs([0, 1, 0.99, 1.01, 2]) == [("A", 0, 2, 10)]
    assert list_runs([0, 1, 77, 3, 4], roads="AABAA") == [("A", 0, 4, 10)]


def test_nothing_is_assumed_off_the_road_across_a_gap_or_across_a_jump():
    assert list_runs([0, 1, 1, 1, 2, 3], roads="AA  AA") == [("A", 0, 1, 10), ("A", 2, 3, 10)]
    assert list_runs([0, 5], interval_s=600) == list_runs([0, 50]) == []


@pytest.mark.parametrize(
    ("logged", "expected"),
    [
        ((10_000, 10, 30), []),
        ((10_000, 20, 30), [(10_900, 20, 10)]),  # the earlier export ended in the middle
        ((9100, 25, 40), [(10_450, 25, 10)]),  # this one starts in the middle
        ((6400, 10, 30), [(10_000, 30, 10)]),  # a second application
    ],
)
def test_overlapping_export_adds_only_new_kilometres(logged, expected):
    parts = subtract_logged_runs(DrivenRun("A", 10_000, 11_800, 30, 10), [logged])
    assert [(part.start, part.entry_km, part.exit_km) for part in parts] == expected
