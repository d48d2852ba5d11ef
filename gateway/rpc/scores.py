"""The gRPC handler for scorecards."""

from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.baselines import baseline_score_to_proto
from roadice.gateway.rpc.converters.common import enum_to_proto, float_to_proto
from roadice.gateway.services.baselines import compute_baseline_scores
from roadice.gateway.services.scorecards import (
    get_scorecard,
    get_station_scorecards,
    list_onset_scores,
    list_temperature_scores,
)
from roadice.models.domain.forecast import Event
from roadice.models.scorecard import Scorecard
from roadice.protos import scores_pb2 as pb


class ScoreHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._cache = gateway.cache

    def get_scorecard(self, request: pb.GetScorecardRequest) -> pb.GetScorecardResponse:
        card = get_scorecard(self._cache, request.station_id)
        station_cards = get_station_scorecards(self._cache) if request.each_station and not request.station_id else {}
        return pb.GetScorecardResponse(
            scorecard=pb.Scorecard(
                station_id=request.station_id,
                temperature=_temperature_scores_to_proto(card),
                onsets=_onset_scores_to_proto(card),
            ),
            stations=[
                pb.Scorecard(station_id=station_id, temperature=_temperature_scores_to_proto(station_cards[station_id]))
                for station_id in sorted(station_cards)
            ],
            second_opinions=map(baseline_score_to_proto, compute_baseline_scores(self._cache, request.station_id)),
        )


def _temperature_scores_to_proto(card: Scorecard) -> list[pb.Scorecard.Temperature]:
    return [
        pb.Scorecard.Temperature(
            lead_min=score.lead_min,
            cases=score.case_count,
            mae_c=float_to_proto(score.mae_c),
            persistence_mae_c=float_to_proto(score.persistence_mae_c),
            band_share=float_to_proto(score.interval_coverage),
        )
        for score in list_temperature_scores(card)
        if score.case_count
    ]


def _onset_scores_to_proto(card: Scorecard) -> list[pb.Scorecard.Onsets]:
    return [
        pb.Scorecard.Onsets(
            event=enum_to_proto(pb.Event, event),
            lead_min=score.lead_min,
            cases=score.case_count,
            observed=score.observed_count,
            expected=score.expected_count,
            brier=float_to_proto(score.brier),
            persistence_brier=float_to_proto(score.persistence_brier),
            brier_skill=score.brier_skill,
        )
        for event in Event
        for score in list_onset_scores(card, event)
        if score.case_count
    ]
