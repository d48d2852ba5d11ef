import os

import pytest

from roadice.feeds.schema.mapping import load_mapping
from roadice.feeds.sources import directory_watcher
from roadice.feeds.sources.directory_watcher import DirectoryWatcher
from tests.feeds.builders import (
    CURRENT_TIME,
    build_single_reading,
    poll_surface_temps,
)


@pytest.fixture
def watcher(tmp_path):
    return DirectoryWatcher(tmp_path, load_mapping(), clock=lambda: CURRENT_TIME)


def test_file_is_read_when_stable_and_again_after_change(watcher, write_file):
    write_file(build_single_reading(-1)[:-2])
    assert poll_surface_temps(watcher) == []
    write_file(build_single_reading(-1))
    assert [poll_surface_temps(watcher) for _ in range(3)] == [[], [-1], []]
    write_file(build_single_reading(-2.5))
    assert [poll_surface_temps(watcher) for _ in range(3)] == [[], [-2.5], []]
    assert watcher.get_data_age_s() == 300


def test_only_appended_lines_are_read_after_restart(watcher, write_file, tmp_path):
    text = build_single_reading(1, "09:00") + b"A,2024-01-14T09:10Z,2\nA,2024-01-14T09:20Z,-3"
    write_file(text)
    assert poll_surface_temps(watcher) + poll_surface_temps(watcher) == [1, 2, -3]
    restarted = DirectoryWatcher(tmp_path, load_mapping())
    restarted.checkpoints = watcher.checkpoints
    os.utime(write_file(text), (CURRENT_TIME, CURRENT_TIME))
    assert poll_surface_temps(restarted) + poll_surface_temps(restarted) == []
    write_file(text + b".5\nA,2024-01-14T08:00Z,4\n")
    assert poll_surface_temps(restarted) + poll_surface_temps(restarted) == [4, -3.5]


def test_invalid_file_is_reported_once_and_files_are_read_oldest_first(watcher, write_file):
    for age, (name, content) in enumerate(
        [("c.csv", build_single_reading(1)), ("b.csv", build_single_reading(2)), ("a.csv", b"nonsense")]
    ):
        os.utime(write_file(content, name), (CURRENT_TIME + age, CURRENT_TIME + age))
    assert [poll_surface_temps(watcher) for _ in range(3)] == [[], [1, 2], []]
    assert (watcher.failure_count, "a.csv: no row of known headers" in watcher.last_error) == (1, True)


def test_unconsumed_batch_is_delivered_again(watcher, write_file):
    write_file(build_single_reading(-1))
    poll_surface_temps(watcher)
    next(watcher.poll_batches())
    assert poll_surface_temps(watcher) == [-1]


def test_deleted_directory_is_reported_as_failure(watcher, tmp_path):
    tmp_path.rmdir()
    assert (poll_surface_temps(watcher), watcher.last_error) == ([], "the directory no longer exists")


def test_checkpoints_survive_an_empty_directory(watcher, write_file, monkeypatch):
    monkeypatch.setattr(directory_watcher, "MAX_MISSING_FILE_COUNT", 1)
    paths = [write_file(build_single_reading(1), name) for name in ("a.csv", "b.csv")]
    assert poll_surface_temps(watcher) + poll_surface_temps(watcher) == [1, 1]
    for path in paths:
        path.unlink()
    poll_surface_temps(watcher)
    for path in paths:
        write_file(build_single_reading(1), path.name)
    assert poll_surface_temps(watcher) + poll_surface_temps(watcher) == []


def test_refused_file_is_retried_with_a_backoff_and_logged_once(write_file, tmp_path, caplog):
    clock = [CURRENT_TIME]
    watcher = DirectoryWatcher(tmp_path, load_mapping(), clock=lambda: clock[0])
    path, failure_counts = write_file(b"nonsense"), []
    for clock[0] in (CURRENT_TIME + offset_s for offset_s in (0, 0, 29, 30, 60, 90, 120)):
        poll_surface_temps(watcher)
        failure_counts.append(watcher.failure_count)
    assert (failure_counts, len(caplog.records), list(watcher.failures)) == ([0, 1, 1, 2, 3, 3, 4], 1, [path.name])
    path.unlink()
    assert (poll_surface_temps(watcher), watcher.failures) == ([], {})


def test_problem_of_every_file_is_logged_once(watcher, write_file, caplog):
    for minute in range(3):
        text = f"station,time,surface_temp_c\n沧州大桥,2024-01-14T09:0{minute}Z,1\n"
        write_file(text.encode("gbk"), f"{minute}.csv")
        assert poll_surface_temps(watcher) + poll_surface_temps(watcher) == [1]
    assert caplog.text.count("text read as") == 1
