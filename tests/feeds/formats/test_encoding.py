import pytest

from roadice.feeds.errors import InputError
from roadice.feeds.formats.detection import SAMPLE_BYTES
from roadice.feeds.formats.encoding import detect_encoding
from tests.feeds.assertions import get_row_values
from tests.feeds.builders import (
    CLEAN_CSV,
)


@pytest.mark.parametrize(
    ("name", "encoding"), [("A", "cp1252"), ("Brücke", "cp1252"), ("京港澳", "gbk"), ("A", "utf-8")]
)
def test_degree_sign_is_decoded_in_every_encoding(read_batch, name, encoding):
    batch = read_batch(f"station,time,road temp (°F)\n{name},2024-01-13 10:00,23\n".encode(encoding))
    assert get_row_values(batch.readings[name]) == {"surface_temp_c": -5}


def test_explicit_encoding_overrides_detection(read_batch):
    assert list(read_batch(CLEAN_CSV.replace("Süd", "Ežeras").encode("cp1257"), encoding="cp1257").readings) == [
        "Ežeras",
        "206",
    ]
    with pytest.raises(InputError, match="--encoding"):
        read_batch(CLEAN_CSV.encode("cp1252"), encoding="utf-8")


def build_station_csv(station_ids, header="road temp °C", row_count=1):
    rows = (f"{station_id},2024-01-13 10:00,-1\n" for station_id in station_ids for _ in range(row_count))
    return f"station,time,{header}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("station_ids", "encoding"),
    [
        (["硚口", "秦岭隧道北口", "南京长江大桥"], "gbk"),  # 硚 is not in GB 2312
        (["Größe", "Pääjärvi", "Brücke"], "cp1252"),  # öß and ää are also GB 2312 characters
        (["上海", "Süd"], "utf-16"),
        (["上海", "Süd"], "utf-8-sig"),
    ],
)
def test_station_ids_are_decoded(read_batch, station_ids, encoding):
    assert list(read_batch(build_station_csv(station_ids).encode(encoding)).readings) == station_ids


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("padding", range(3))
def test_sample_may_end_within_a_character(encoding, padding):
    content = (" " * padding + "路面温度" * SAMPLE_BYTES).replace("温度", "温度 ").encode(encoding)
    codec = detect_encoding(content[:SAMPLE_BYTES], is_truncated=True)
    assert content.decode(codec) == content.decode(encoding)


def test_empty_utf16_file_has_no_rows(read_batch):
    assert list(read_batch("".encode("utf-16")).report.notes) == ["a file contains no rows"]


@pytest.mark.parametrize(
    "content",
    [
        build_station_csv(["Süd"], row_count=20).encode() + b"\xfc",
        build_station_csv(["A"]).encode("cp1252") + b"\x81\n",
    ],
    ids=["corrupt UTF-8", "undefined in every documented encoding"],
)
def test_undecodable_file_raises(read_batch, content):
    with pytest.raises(InputError, match=r"not text in the expected encoding.*--encoding"):
        read_batch(content)
