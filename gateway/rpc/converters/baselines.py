"""Conversion of baseline methods, predictions and scores to and from protobuf messages."""

from roadice.errors import InvalidError
from roadice.gateway.rpc.converters.common import enum_to_proto, timestamp_to_proto
from roadice.gateway.services.baselines import BaselineScore, BaselineStatus
from roadice.models.baselines.methods import METHOD_NAMES, BaselineMethod
from roadice.protos import opinions_pb2 as pb

_METHODS_BY_NUMBER = {enum_to_proto(pb.Method, method): method for method in BaselineMethod}


def method_from_proto(number: int) -> BaselineMethod:
    if number not in _METHODS_BY_NUMBER:
        raise InvalidError(f"method={number} is invalid: it must be one of {', '.join(METHOD_NAMES)}")
    return _METHODS_BY_NUMBER[number]


def baseline_to_proto(status: BaselineStatus) -> pb.SecondOpinion:
    forecast = status.forecast
    return pb.SecondOpinion(
        method=enum_to_proto(pb.Method, status.method),
        trained_at=timestamp_to_proto(status.trained_at),
        note=status.note,
        issued_at=timestamp_to_proto(forecast.issued_at if forecast else None),
        steps=[
            pb.SecondOpinion.Step(lead_min=step.lead_min, surface_temp_c=step.surface_temp_c, ice=step.ice_probability)
            for step in (forecast.steps if forecast else ())
        ],
        minutes_to_ice=forecast.minutes_to_ice if forecast else None,
        band=enum_to_proto(pb.SecondOpinion.Band, forecast.band if forecast else None),
    )


def baseline_score_to_proto(score: BaselineScore) -> pb.OpinionScore:
    return pb.OpinionScore(
        method=enum_to_proto(pb.Method, score.method),
        measure=enum_to_proto(pb.OpinionScore.Measure, score.output_type),
        lead_min=score.lead_min,
        cases=score.case_count,
        error=score.error,
        main_error=score.main_error,
    )
