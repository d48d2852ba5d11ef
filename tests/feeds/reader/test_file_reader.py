import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.formats import delimited
from roadice.feeds.reader import file_reader
from tests.feeds.assertions import get_row_values
from tests.feeds.builders import (
    CLEAN_CSV,
)


@pytest.mark.parametrize(("toml", "expected_value"), [("", 2), ("newest_first = true", 1)])
@pytest.mark.parametrize("block_chars", [80, 10_000])
def test_row_precedence_is_independent_of_block_and_batch_size(
    read_batch, monkeypatch, toml, expected_value, block_chars
):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", block_chars)
    monkeypatch.setattr(file_reader, "BATCH_ROWS", 2)
    lines = [f"A,2024-01-13 10:{minute:02},{value}" for minute in range(20) for value in (1, 2)]
    batch = read_batch("\n".join(["station,time,road temp", *lines]), toml=toml)
    assert batch.readings["A"].values[:, 0].tolist() == [expected_value] * 20


def test_later_file_overrides_only_present_values(read_batch):
    batch = read_batch(CLEAN_CSV, f"{CLEAN_CSV.splitlines()[0]}\nSüd,2024-01-13 23:45,-1.0,,,\n")
    assert get_row_values(batch.readings["Süd"]) == get_row_values(read_batch(CLEAN_CSV).readings["Süd"]) | {
        "surface_temp_c": -1
    }
    assert read_batch(CLEAN_CSV, CLEAN_CSV).readings == read_batch(CLEAN_CSV).readings


def test_directory_expands_to_data_files_sorted_by_name(read_batch, write_file):
    for name, value in (("b.csv", 2), ("a.TSV", 1), (".c.csv", 3), ("~$d.xlsx", 4), ("e.pdf", 5)):
        path = write_file(f"station,time,road temp °C\nA,2024-01-14 10:00,{value}\n", f"in/{name}")
    write_file("", "in/empty.csv")
    write_file("station,time,volts\nA,2024-01-14 10:00,12\n", "in/status.csv")
    batch = read_batch(path.parent)
    assert (batch.report.file_count, get_row_values(batch.readings["A"])) == (4, {"surface_temp_c": 2})
    assert [issue.example for issue in batch.report.notes.values()] == ["empty.csv", "status.csv"]
    with pytest.raises(InputError, match="no such file"):
        read_batch(path.parent / "missing.csv")
