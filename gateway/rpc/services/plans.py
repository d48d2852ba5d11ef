"""The Plans service. Its messages have the field names of the JSON API, so their descriptors drive the conversion."""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

import numpy as np
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import BaseModel, ValidationError

from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.plans.payloads import PlanAcceptancePayload, PlanEditPayload
from roadice.gateway.plans.run_import import import_runs
from roadice.gateway.plans.service import PlanService
from roadice.gateway.rpc.converters.alerts import run_request_from_proto
from roadice.gateway.rpc.converters.common import timestamp_to_proto
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.models.planning.tracks import SpreaderTrack
from roadice.protos import alerts_pb2
from roadice.protos import plans_pb2 as pb
from roadice.protos.enums import get_enum_name, get_enum_numbers

SERVICE = pb.DESCRIPTOR.services_by_name["Plans"]


class PlanHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._service = gateway, gateway.get_component(PlanService)

    def get_plan(self, request: pb.GetPlanRequest) -> pb.TreatmentPlan:
        hours = request.hours if request.HasField("hours") else None
        payload = self._service.get_plan(request.depot, hours, summary=request.summary)
        return _build_message(pb.TreatmentPlan, payload.model_dump())

    def get_accepted_plan(self, request: pb.GetAcceptedPlanRequest) -> pb.AcceptedPlan:
        payload = self._service.get_accepted_plan(request.plan_id, request.revision or None)
        return _build_message(pb.AcceptedPlan, payload.model_dump())

    def accept_plan(self, request: pb.AcceptPlanRequest) -> pb.AcceptedPlan:
        payload = self._service.accept_plan(_parse_request(request, PlanAcceptancePayload))
        return _build_message(pb.AcceptedPlan, payload.model_dump())

    def edit_plan(self, request: pb.EditPlanRequest) -> pb.AcceptedPlan:
        payload = self._service.edit_plan(_parse_request(request, PlanEditPayload))
        return _build_message(pb.AcceptedPlan, payload.model_dump())

    def import_runs(self, request: pb.ImportRunsRequest) -> pb.ImportRunsResponse:
        runs, tracks = list(map(run_request_from_proto, request.runs)), list(map(_parse_track, request.tracks))
        result = import_runs(self._gateway, runs, tracks, by=request.by, dry_run=request.dry_run)
        return pb.ImportRunsResponse(
            new_runs=(
                _build_message(alerts_pb2.NewSaltingRun, vars(run) | {"start": timestamp_to_proto(run.start)})
                for run in result.new_runs
            ),
            repeated_count=result.repeated_count,
            spreading_fix_count=result.spreading_fix_count,
            unmatched_fix_count=result.unmatched_fix_count,
        )


def _parse_track(track: pb.SpreaderTrack) -> SpreaderTrack:
    return SpreaderTrack(
        vehicle=track.vehicle,
        material=track.material,
        times=np.array(track.times, dtype=np.int64),
        latitudes=np.array(track.latitudes, dtype=np.float64),
        longitudes=np.array(track.longitudes, dtype=np.float64),
        rates_g_m2=np.array(track.rates_g_m2, dtype=np.float64),
        covers_both_directions=track.both_directions,
    )


@cache
def _get_enum(descriptor: EnumDescriptor) -> Any:
    return EnumTypeWrapper(descriptor)


@cache
def _list_composite_fields(descriptor: Descriptor) -> list[FieldDescriptor]:
    """Return the enums and the nested messages, other than timestamps and maps, which constructors accept as given."""
    return [
        field
        for field in descriptor.fields
        if field.enum_type
        or (field.message_type not in (None, Timestamp.DESCRIPTOR) and not field.message_type.GetOptions().map_entry)
    ]


def _build_message[M: Message](message_type: type[M], values: Mapping[str, Any]) -> M:
    return message_type(**_number_enums(cast(Descriptor, message_type.DESCRIPTOR), values))


def _number_enums(descriptor: Descriptor, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with the name of each enum value, at any depth, replaced by its number."""

    def convert_value(field: FieldDescriptor, value: Any) -> Any:
        if field.enum_type:
            return get_enum_numbers(_get_enum(field.enum_type))[value]
        assert field.message_type  # a composite field is an enum or a message
        return None if value is None else _number_enums(field.message_type, value)

    converted = dict(values)
    for field in _list_composite_fields(descriptor):
        value = values[field.name]
        converted[field.name] = (
            [convert_value(field, item) for item in value] if field.is_repeated else convert_value(field, value)
        )
    return converted


def _list_values(message: Message) -> dict[str, Any]:
    """Return the fields that are set, with enums by name and timestamps in epoch seconds."""

    def convert_value(field: FieldDescriptor, value: Any) -> Any:
        if field.enum_type:
            return get_enum_name(_get_enum(field.enum_type), value)
        if isinstance(value, Timestamp):
            return value.seconds
        return _list_values(value) if field.message_type else value

    return {
        field.name: [convert_value(field, item) for item in value] if field.is_repeated else convert_value(field, value)
        for field, value in message.ListFields()
    }


def _parse_request[P: BaseModel](request: Message, payload_type: type[P]) -> P:
    try:
        return payload_type.model_validate(_list_values(request))
    except ValidationError as error:
        detail = error.errors()[0]
        raise InvalidError(f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}") from None


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in plans.proto."""
    handlers = PlanHandlers(gateway)
    return {
        "GetPlan": MethodBinding(handlers.get_plan, Access.READ),
        "GetAcceptedPlan": MethodBinding(handlers.get_accepted_plan, Access.READ),
        "AcceptPlan": MethodBinding(handlers.accept_plan, Access.OPERATE),
        "EditPlan": MethodBinding(handlers.edit_plan, Access.OPERATE),
        "ImportRuns": MethodBinding(handlers.import_runs, Access.OPERATE),
    }
