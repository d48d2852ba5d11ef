"""Conversion of weather runs and sample points to and from protobuf, for the gateway and the command line."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from roadice.cluster.tables.weather.runs import RunSummary
from roadice.errors import InvalidError, LimitError
from roadice.gateway.weather.ingestion import StoredRun
from roadice.models.domain.station import Station
from roadice.models.domain.weather import WeatherRunId
from roadice.models.weather.lattice import build_sample_points
from roadice.models.weather.raw_run import MAX_LEAD_S, FieldKey, Parameter, RawRun, check_run_size
from roadice.models.weather.sampling import Positions
from roadice.protos import MAX_MESSAGE_BYTES
from roadice.protos import weather_pb2 as pb
from roadice.protos.enums import get_enum_numbers

_MAX_TIMESTAMP = 253_402_300_799  # the end of the year 9999


def network_to_proto(stations: Sequence[Station], roads: Positions | None) -> pb.ListWeatherPointsResponse:
    points = _points_to_proto(build_sample_points(stations, roads))
    for point, station in zip(points, (station for station in stations if station.has_position), strict=False):
        point.station_id = station.id
    return pb.ListWeatherPointsResponse(points=points)


def network_from_proto(response: pb.ListWeatherPointsResponse) -> tuple[list[Station], Positions]:
    stations = [
        Station(p.station_id, p.latitude, p.longitude, height_m=p.elevation_m if p.HasField("elevation_m") else None)
        for p in response.points
        if p.station_id
    ]
    return stations, _points_from_proto([point for point in response.points if not point.station_id], {})


def run_to_requests(run: RawRun) -> Iterator[pb.ImportWeatherRunRequest]:
    """Yield `run` as requests within the message limit. Air temperature is last, since it makes the run usable."""
    positions = Positions(*np.array([run.latitude, run.longitude, run.elevation_m], dtype=np.float64))
    keys = sorted(run.fields, key=lambda key: key.parameter is Parameter.AIR_TEMP_C)
    for batch in list(batched(keys, MAX_MESSAGE_BYTES // 2 // run.latitude.nbytes, strict=False)) or [()]:
        yield pb.ImportWeatherRunRequest(
            source=run.id.source,
            run_at=Timestamp(seconds=run.id.run_at),
            available_at=None if run.available_at is None else Timestamp(seconds=run.available_at),
            simulated=run.id.simulated,
            points=_points_to_proto(positions),
            fields=[
                pb.WeatherField(
                    parameter=key.parameter,
                    valid_at=Timestamp(seconds=key.end),
                    period_s=key.end - key.start,
                    values=run.fields[key].tolist(),
                )
                for key in batch
            ],
        )


def run_from_request(request: pb.ImportWeatherRunRequest, stations: Mapping[str, Station]) -> RawRun:
    try:
        check_run_size(len(request.points), len(request.fields))
    except ValueError as error:
        raise LimitError(str(error)) from None
    if not request.HasField("run_at"):
        raise InvalidError("run_at is required")
    if max(request.run_at.seconds, request.available_at.seconds) > _MAX_TIMESTAMP:
        raise InvalidError("run_at or available_at is after the year 9999: a timestamp is in seconds")
    fields = {}
    for index, field in enumerate(request.fields):
        if field.parameter not in Parameter:
            raise InvalidError(f"fields[{index}].parameter={field.parameter!r} is not one of: {', '.join(Parameter)}")
        if not field.HasField("valid_at") or field.period_s > MAX_LEAD_S:
            raise InvalidError(f"fields[{index}] needs a valid_at, and a period_s of at most {MAX_LEAD_S}")
        if len(field.values) != len(request.points):
            raise InvalidError(f"fields[{index}] has {len(field.values)} values for {len(request.points)} points")
        key = FieldKey(Parameter(field.parameter), field.valid_at.seconds - field.period_s, field.valid_at.seconds)
        fields[key] = np.array(field.values, dtype=np.float32)
    points = _points_from_proto(request.points, stations)
    latitude, longitude, elevation_m = np.array([points.latitude, points.longitude, points.elevation_m], np.float32)
    run_id = WeatherRunId(request.source, request.run_at.seconds, request.simulated)
    available_at = request.available_at.seconds if request.HasField("available_at") else None
    return RawRun(run_id, available_at, latitude, longitude, elevation_m, fields)


def result_to_proto(result: StoredRun) -> pb.ImportWeatherRunResponse:
    outcome = get_enum_numbers(pb.ImportWeatherRunResponse.Outcome)[result.outcome]
    return pb.ImportWeatherRunResponse(outcome=outcome, run=summary_to_proto(result.summary), warnings=result.warnings)


def summary_to_proto(summary: RunSummary) -> pb.StoredWeatherRun:
    return pb.StoredWeatherRun(
        source=summary.source,
        run_at=Timestamp(seconds=summary.run_at),
        available_at=Timestamp(seconds=summary.available_at),
        simulated=summary.simulated,
        point_count=summary.point_count,
        valid_until=None if summary.valid_until is None else Timestamp(seconds=summary.valid_until),
        variables=summary.variables,
        gap_hours=summary.gap_hours,
    )


def _points_to_proto(points: Positions) -> list[pb.WeatherPoint]:
    rows = zip(points.latitude.tolist(), points.longitude.tolist(), points.elevation_m.tolist(), strict=True)
    return [
        pb.WeatherPoint(latitude=latitude, longitude=longitude, elevation_m=None if math.isnan(height_m) else height_m)
        for latitude, longitude, height_m in rows
    ]


def _points_from_proto(points: Sequence[pb.WeatherPoint], stations: Mapping[str, Station]) -> Positions:
    rows = []
    for index, point in enumerate(points):
        elevation_m = point.elevation_m if point.HasField("elevation_m") else None
        if point.HasField("latitude") and point.HasField("longitude"):
            rows.append((point.latitude, point.longitude, elevation_m))
        elif (station := stations.get(point.station_id)) and station.has_position:
            rows.append((station.latitude, station.longitude, station.height_m if elevation_m is None else elevation_m))
        else:
            raise InvalidError(
                f"points[{index}] needs a latitude and a longitude: station_id={point.station_id!r} has none"
            )
    return Positions(*np.array(rows, dtype=np.float64).reshape(-1, 3).T)
