"""Reads the geometries and attributes of GeoJSON, a GeoPackage or a shapefile."""

import json
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyogrio
import pyogrio.errors
import pyogrio.raw
import shapely
from shapely.geometry import shape

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.formats.encoding import detect_encoding
from roadice.feeds.limits import MAX_COLUMNS, MAX_DOCUMENT_BYTES, MB
from roadice.feeds.roads.options import RoadFileOptions

_GEOPACKAGE_SIGNATURE = b"SQLite format 3\0"
_SHAPEFILE_SIGNATURE = b"\0\0\x27\x0a"
_ZIP_SIGNATURE = b"PK\x03\x04"
_SAMPLE_BYTES = 4096


@dataclass(frozen=True)
class VectorLayer:
    """Features in the coordinates of `crs`, which is None if the file states none."""

    crs: str | None
    fields: Sequence[str]
    rows: Sequence[Sequence[str]]
    geometries: Sequence[shapely.Geometry | None]


def read_vector_layers(path: Path, options: RoadFileOptions) -> list[VectorLayer] | None:
    """Return the layers of `path` that may hold roads, or None if it has none of the three formats.

    The format is told from the content, because GDAL would also open a file that refers to other files or to URLs.
    """
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    try:
        if sample.startswith(_ZIP_SIGNATURE):
            return list(_read_zipped_shapefiles(path, options)) or None
        is_geojson = sample.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
        if not (is_geojson or sample.startswith((_GEOPACKAGE_SIGNATURE, _SHAPEFILE_SIGNATURE))):
            return None
        _check_size(path.stat().st_size)
        if is_geojson:
            return [_read_geojson(path.read_bytes())]
        if sample.startswith(_GEOPACKAGE_SIGNATURE):
            return [_read_layer(str(path.resolve()), _select_layer(path, options.layer))]
        has_code_page = path.with_suffix(".cpg").exists() or path.with_suffix(".CPG").exists()
        return [_read_shapefile(str(path.resolve()), options.encoding, has_code_page=has_code_page)]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, zipfile.BadZipFile) as error:
        raise InputError(f"the file is corrupt or incomplete ({error})") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"the text is not in the expected encoding ({error}); pass one such as --encoding gbk"
        ) from error


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"the lines take {size_bytes // MB:,} MB; the limit is {MAX_DOCUMENT_BYTES // MB} MB. Split them"
        )


def _format_value(value: Any) -> str:
    return "" if value is None or value != value else str(value)


def _read_geojson(data: bytes) -> VectorLayer:
    try:
        document = json.loads(data)
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        features = [item if item["type"] == "Feature" else {"geometry": item} for item in features]
        properties = [feature.get("properties") or {} for feature in features]
        fields = list(dict.fromkeys(key for values in properties for key in values))[:MAX_COLUMNS]
        rows = [[_format_value(values.get(field)) for field in fields] for values in properties]
        geometries = [shape(feature["geometry"]) if feature.get("geometry") else None for feature in features]
        # RFC 7946 has only WGS 84, but GDAL and ArcGIS still write the `crs` member of the 2008 specification.
        crs = str(document["crs"]["properties"]["name"]) if document.get("crs") else "OGC:CRS84"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, shapely.errors.ShapelyError) as error:
        reason = f"it lacks the member {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"the file is not valid GeoJSON: {reason[:200]}") from error
    return VectorLayer(crs, fields, rows, geometries)


def _select_layer(path: Path, name: str | None) -> str:
    layers = {str(layer): str(geometry_type) for layer, geometry_type in pyogrio.list_layers(path.resolve())}
    line_layers = [layer for layer, kind in layers.items() if "Line" in kind or "Curve" in kind or kind == "Unknown"]
    if name in layers:
        return name
    if name is None and len(line_layers) == 1:
        return line_layers[0]
    problem = f"it has no layer {quote_value(name)}" if name else f"it has {len(line_layers)} layers of lines"
    raise InputError(f"{problem}; choose with --layer among {quote_headers(list(layers))}")


def _read_layer(source: str, layer: str | None = None, encoding: str | None = None) -> VectorLayer:
    with warnings.catch_warnings(action="ignore"):  # that M values are dropped
        metadata, _, geometries, columns = pyogrio.raw.read(source, layer=layer, encoding=encoding)
    rows = [[_format_value(column[index]) for column in columns] for index in range(len(geometries))]
    return VectorLayer(
        metadata["crs"], list(metadata["fields"]), rows, shapely.from_wkb(geometries, on_invalid="ignore")
    )


def _read_shapefile(source: str, encoding: str | None, *, has_code_page: bool) -> VectorLayer:
    if not (encoding or has_code_page):
        layer = _read_layer(source, encoding="ISO-8859-1")  # which retains every byte
        text = " ".join([*layer.fields, *(cell for row in layer.rows for cell in row)])
        encoding = detect_encoding(text.encode("latin-1", errors="replace"), is_truncated=False)
    return _read_layer(source, encoding=encoding)


def _read_zipped_shapefiles(path: Path, options: RoadFileOptions) -> Iterator[VectorLayer]:
    with zipfile.ZipFile(path) as archive:
        names = {name.lower() for name in archive.namelist()}
        for name in archive.namelist():
            if name.lower().endswith(".shp"):
                with archive.open(name) as member:
                    if member.read(len(_SHAPEFILE_SIGNATURE)) != _SHAPEFILE_SIGNATURE:
                        continue  # macOS adds a metadata file for each member
                _check_size(sum(info.file_size for info in archive.infolist()))
                source, has_code_page = f"/vsizip/{{{path.resolve()}}}/{name}", f"{name.lower()[:-4]}.cpg" in names
                yield _read_shapefile(source, options.encoding, has_code_page=has_code_page)
