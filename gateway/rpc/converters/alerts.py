"""Conversion of alerts and salting runs to and from protobuf. The messages have the field names of the JSON API."""

from typing import Any

from roadice.errors import InvalidError
from roadice.gateway.alerts.run_request import RunRequest
from roadice.gateway.notifications.payloads import AlertPayload, AlertStretchPayload, SaltingRunPayload
from roadice.gateway.rpc.converters.common import enum_to_proto, get_timestamp_field
from roadice.models.domain.stretch import Direction
from roadice.protos import alerts_pb2 as pb
from roadice.protos import risk_pb2
from roadice.protos.enums import ProtoEnum, get_enum_numbers

_DIRECTIONS = {enum_to_proto(pb.Direction, direction): direction for direction in Direction}
_DIRECTIONS[pb.DIRECTION_UNSPECIFIED] = Direction.BOTH


def alert_to_proto(alert: AlertPayload) -> pb.Alert:
    stations = [
        pb.Alert.Station(**vars(station) | {"stage": _name_to_proto(pb.AlertStage, station.stage)})
        for station in alert.stations
    ]
    texts = {
        language: pb.Alert.Text(**vars(text), summary=alert.summary[language]) for language, text in alert.text.items()
    }
    converted: dict[str, Any] = {
        "kind": enum_to_proto(pb.Alert.Kind, alert.kind),
        "status": _name_to_proto(pb.Alert.Status, alert.status),
        "stage": _name_to_proto(pb.AlertStage, alert.stage),
        "level": _name_to_proto(risk_pb2.Level, alert.level),
        "present_stage": _name_to_proto(pb.AlertStage, alert.present_stage),
        "stretches": list(map(_stretch_to_proto, alert.stretches)),
        "stations": stations,
        "cause": enum_to_proto(risk_pb2.Cause, alert.cause),
        "resume_reason": enum_to_proto(pb.RunStatus, alert.resume_reason),
        "text": texts,
    }
    values = vars(alert) | converted
    return pb.Alert(**{field.name: values[field.name] for field in pb.Alert.DESCRIPTOR.fields})


def run_to_proto(run: SaltingRunPayload) -> pb.SaltingRun:
    enums = {"status": enum_to_proto(pb.RunStatus, run.status), "direction": enum_to_proto(pb.Direction, run.direction)}
    return pb.SaltingRun(**vars(run) | enums)


def run_request_from_proto(message: pb.NewSaltingRun) -> RunRequest:
    if message.direction not in _DIRECTIONS:
        raise InvalidError(f"direction={message.direction} is not a valid Direction")
    values: dict[str, Any] = {field.name: value for field, value in message.ListFields()} | {
        "road": message.road,
        "start": get_timestamp_field(message, "start"),
        "direction": _DIRECTIONS[message.direction],
    }
    return RunRequest(**values)


def _stretch_to_proto(stretch: AlertStretchPayload) -> pb.Alert.Stretch:
    values = vars(stretch) | {
        "direction": enum_to_proto(pb.Direction, stretch.direction),
        "stage": _name_to_proto(pb.AlertStage, stretch.stage),
    }
    return pb.Alert.Stretch(**{field.name: values[field.name] for field in pb.Alert.Stretch.DESCRIPTOR.fields})


def _name_to_proto(proto_enum: ProtoEnum, name: str | None) -> Any:
    return None if name is None else get_enum_numbers(proto_enum)[name.lower()]
