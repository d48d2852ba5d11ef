"""All sections as packed columns, which the console loads whole. JSON carries bytes as base64."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from roadice.gateway.roads.section_snapshot import SectionSnapshot
from roadice.models.domain.arrays import MINUTE
from roadice.models.domain.forecast import Event
from roadice.models.domain.station import normalise_road_name
from roadice.models.roads.alignment import ChainageSource
from roadice.models.roads.section_table import SectionTable

_UNKNOWN_PERCENT = 255
_NOT_LIKELY_MIN = 32767


@dataclass(frozen=True)
class MapRoadPayload:
    """`key` is the normalised name. The road's sections are the rows from `start_row` up to `end_row`."""

    name: str
    key: str
    start_row: int
    end_row: int
    has_geometry: bool
    chainage_source: ChainageSource


@dataclass(frozen=True)
class MapGeometryPayload:
    """The bytes are little-endian arrays. A section's direction and structure are enum numbers of gRPC, minus 1."""

    version: str
    roads: list[MapRoadPayload]
    names: tuple[str, ...]
    start_m: bytes  # int32
    end_m: bytes  # int32
    direction: bytes  # uint8
    structure: bytes  # uint8
    name_index: bytes  # int32
    vertex_offsets: bytes  # int32, with one more item than there are sections
    coordinates: bytes  # float32: longitude and latitude of each vertex


@dataclass(frozen=True)
class MapLevelsPayload:
    """The levels of the geometry with the same `version`. A level is an index into the `levels` of /live."""

    version: str
    issued_at: datetime
    hour_count: int
    level: bytes  # uint8
    min_level: bytes  # uint8
    expires_after_min: bytes  # int16: from the issue time
    likely_after_min: bytes  # int16: from the issue time's minute; 32767 if not within 12 hours
    slippery_percent: (
        bytes  # uint8 [section, hour]: 255 if unknown, and on the same side of the threshold as before rounding
    )


def build_map_geometry(table: SectionTable) -> MapGeometryPayload:
    roads = [
        MapRoadPayload(
            road.name,
            normalise_road_name(road.name),
            road.rows.start,
            road.rows.stop,
            road.has_geometry,
            road.chainage_source,
        )
        for road in table.roads
    ]
    return MapGeometryPayload(
        version=table.version,
        roads=roads,
        names=table.feature_names,
        start_m=(1000 * table.start_km).round().astype("<i4").tobytes(),
        end_m=(1000 * table.end_km).round().astype("<i4").tobytes(),
        direction=table.direction_index.astype("u1").tobytes(),
        structure=table.structure.astype("u1").tobytes(),
        name_index=table.name_index.astype("<i4").tobytes(),
        vertex_offsets=table.vertex_offsets.astype("<i4").tobytes(),
        coordinates=table.vertex_coordinates.astype("<f4").tobytes(),
    )


def build_map_levels(snapshot: SectionSnapshot) -> MapLevelsPayload:
    forecasts, threshold = snapshot.forecasts, snapshot.threshold
    probability = forecasts.hourly_probability[:, Event.SLIPPERY]
    percent, threshold_percent = (100 * probability).round(), np.ceil(100 * threshold - 1e-9)
    percent = np.where(
        probability >= threshold, percent.clip(min=threshold_percent), percent.clip(max=threshold_percent - 1)
    )
    percent[~snapshot.is_valid] = np.nan
    likely_after_min = snapshot.likely_times / MINUTE - forecasts.issued_at // MINUTE
    expires_after_min = (forecasts.expires_at - forecasts.issued_at) // MINUTE + 1
    return MapLevelsPayload(
        version=snapshot.table.version,
        issued_at=datetime.fromtimestamp(forecasts.issued_at, UTC),
        hour_count=forecasts.hour_count,
        level=snapshot.levels.astype("u1").tobytes(),
        min_level=(forecasts.min_level * snapshot.is_valid).astype("u1").tobytes(),
        expires_after_min=expires_after_min.clip(0, _NOT_LIKELY_MIN).astype("<i2").tobytes(),
        likely_after_min=likely_after_min.clip(max=_NOT_LIKELY_MIN).astype("<i2").tobytes(),
        slippery_percent=np.nan_to_num(percent, nan=_UNKNOWN_PERCENT).astype("u1").tobytes(),
    )
