import io
import zipfile

import pytest

from roadice.feeds.errors import InputError
from tests.feeds.builders import (
    build_datex_document,
    build_datex_measurements,
    build_workbook,
)


def build_zip_archive(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: '<!DOCTYPE a [<!ENTITY b "-5">]>' + build_datex_measurements("&b;"), "Entities are not expanded"),
        (lambda: build_datex_document("<a>" * 100 + "</a>" * 100), "nested deeper"),
        (lambda: "[" * 100_000, "nested deeper"),
        (lambda: build_datex_measurements("")[:-20], "not well-formed XML"),
        (lambda: "<!DOCTYPE html><html><title>Sign in</title></html>", "HTML page, not data: 'Sign in'"),
        (lambda: '[{"id": 1,]', "not valid JSON"),
        (lambda: '{"sensorValues": [{"name": "ILMA"}]}', "lacks a field: 'measuredTime'"),
        (lambda: "[[1, 2]]", "list of records"),
        (lambda: build_zip_archive({"a.csv": ""}), "Extract it"),
        (lambda: build_zip_archive({"xl/workbook.xml": ""}), "corrupt workbook"),
        (lambda: build_zip_archive({"xl/workbook.xml": " " * 20_000_000}), "over the limit"),
        (lambda: build_workbook(one=[["Station", "Time"]])[:-30], "corrupt workbook"),
        (lambda: b"PAR1 and no more", "corrupt Parquet"),
    ],
)
def test_invalid_document_error_names_cause(read_batch, build_content, message):
    with pytest.raises(InputError, match=message):
        read_batch(build_content())
