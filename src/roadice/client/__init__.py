"""A typed gRPC client. It returns protobuf messages, and raises the exceptions of `roadice.errors`."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from roadice import errors
from roadice.client.access import AccessClient
from roadice.client.alerts import AlertClient
from roadice.client.connection import to_timestamp
from roadice.client.data import DataClient
from roadice.client.imports import ImportClient
from roadice.client.network import NetworkClient
from roadice.client.notifications import NotificationClient
from roadice.client.operations import OperationsClient
from roadice.client.plans import PlanClient
from roadice.client.record import RecordClient
from roadice.client.roads import RoadClient
from roadice.client.weather import WeatherClient
from roadice.protos import opinions_pb2, readings_pb2, risk_pb2, scores_pb2, stations_pb2, training_pb2
from roadice.protos.enums import get_enum_numbers
from roadice.protos.service_pb2_grpc import RoadiceStub

IfKnown = stations_pb2.RegisterStationsRequest.IfKnown


class Client(
    WeatherClient,
    RoadClient,
    PlanClient,
    AlertClient,
    NotificationClient,
    AccessClient,
    RecordClient,
    ImportClient,
    DataClient,
    NetworkClient,
    OperationsClient,
):
    """A thread-safe connection to a gateway. Use it as a context manager, or call `close`.

    `address` is HOST:PORT, or tls://HOST:PORT. `timeout_s` applies to each call except `watch`. `token` defaults to
    ROADICE_TOKEN. `ca` is a PEM file of trusted certificate authorities; it defaults to ROADICE_TLS_CA, or else to the
    public ones.
    """

    @cached_property
    def _stub(self) -> RoadiceStub:
        return RoadiceStub(self._channel)

    def risk(self, wanted: risk_pb2.RiskFilter | None = None, limit: int = 0) -> risk_pb2.NetworkRisk:
        """Return the risk of each station that passes the filter `wanted`, highest first. A `limit` of 0 is none."""
        return self._call_rpc(self._stub.GetNetworkRisk, risk_pb2.GetNetworkRiskRequest(filter=wanted, limit=limit))

    def watch(self, wanted: risk_pb2.RiskFilter | None = None) -> Iterator[risk_pb2.RiskChanges]:
        """Yield the risk of each station that passes the filter `wanted`, then each change, until closed."""
        stream = self._stub.WatchRisk(risk_pb2.WatchRiskRequest(filter=wanted), metadata=self._metadata)
        try:
            with self._translate_errors():
                yield from stream
        finally:
            stream.cancel()

    def forecast(self, station_id: str) -> risk_pb2.StationForecast:
        """Return one station's risk and its forecast at each lead time."""
        return self._call_rpc(self._stub.GetForecast, risk_pb2.GetForecastRequest(station_id=station_id))

    def history(
        self, station_id: str, start: datetime | None = None, end: datetime | None = None, limit: int = 0
    ) -> readings_pb2.GetHistoryResponse:
        """Return one page of raw readings, by default of the last day with data. `next_start` marks the next page."""
        request = readings_pb2.GetHistoryRequest(
            station_id=station_id, start=to_timestamp(start), end=to_timestamp(end), limit=limit
        )
        return self._call_rpc(self._stub.GetHistory, request)

    def scorecard(self, station_id: str = "", *, each_station: bool = False) -> scores_pb2.GetScorecardResponse:
        """Return the last week's verification scores of one station or, by default, of the network."""
        request = scores_pb2.GetScorecardRequest(station_id=station_id, each_station=each_station)
        return self._call_rpc(self._stub.GetScorecard, request)

    def ingest(
        self, readings: Iterable[readings_pb2.Reading] = (), series: Iterable[readings_pb2.Series] = ()
    ) -> readings_pb2.IngestResponse:
        """Store one batch of readings. Invalid ones raise nothing, and are listed in the response's `rejections`."""
        return self._call_rpc(self._stub.Ingest, readings_pb2.IngestRequest(readings=readings, series=series))

    def stations(self) -> stations_pb2.ListStationsResponse:
        """Return the registered stations with their health, and the ids of retired and unregistered ones."""
        return self._call_rpc(self._stub.ListStations, stations_pb2.ListStationsRequest())

    def register(
        self, stations: Iterable[stations_pb2.Station], if_known: IfKnown.ValueType = IfKnown.IF_KNOWN_UNSPECIFIED
    ) -> stations_pb2.RegisterStationsResponse:
        """Register stations. `if_known` is the policy for an id that is already registered."""
        request = stations_pb2.RegisterStationsRequest(stations=stations, if_known=if_known)
        return self._call_rpc(self._stub.RegisterStations, request)

    def onboard(
        self, stations: Iterable[stations_pb2.Station], *, dry_run: bool = False, accept_doubts: bool = False
    ) -> stations_pb2.OnboardStationsResponse:
        """Validate and add stations. With validation warnings, `added` is false unless `accept_doubts` is set."""
        request = stations_pb2.OnboardStationsRequest(stations=stations, dry_run=dry_run, accept_doubts=accept_doubts)
        return self._call_rpc(self._stub.OnboardStations, request)

    def update(self, station: stations_pb2.Station, fields: Iterable[str] = ()) -> stations_pb2.Station:
        """Set or clear the named `fields` of a station; by default, set those that are present in `station`."""
        request = stations_pb2.UpdateStationRequest(station=station, update_mask=FieldMask(paths=fields))
        return self._call_rpc(self._stub.UpdateStation, request)

    def retire(self, station_id: str) -> stations_pb2.Station:
        """Stop forecasting for a station. Its readings are kept."""
        return self._call_rpc(self._stub.RetireStation, stations_pb2.RetireStationRequest(station_id=station_id))

    def mute(
        self, station_id: str, quantity: str, start: datetime | None = None, end: datetime | None = None
    ) -> stations_pb2.StationStatus:
        """Exclude a sensor from forecasts and training. `quantity` is a field of Reading, such as "surface_temp_c"."""
        request = stations_pb2.MuteSensorRequest(
            station_id=station_id,
            quantity=_parse_quantity(quantity),
            start=to_timestamp(start),
            end=to_timestamp(end),
        )
        return self._call_rpc(self._stub.MuteSensor, request)

    def unmute(self, station_id: str, quantity: str) -> stations_pb2.StationStatus:
        """Use a muted sensor again, from now on."""
        request = stations_pb2.UnmuteSensorRequest(station_id=station_id, quantity=_parse_quantity(quantity))
        return self._call_rpc(self._stub.UnmuteSensor, request)

    def attach(self, station_id: str, method: str) -> opinions_pb2.SecondOpinions:
        """Have the fleet train and run a baseline at a station: "bp", "logistic", "forest" or "lssvr"."""
        return self._call_rpc(self._stub.AttachMethod, _build_method_request(station_id, method))

    def detach(self, station_id: str, method: str) -> opinions_pb2.SecondOpinions:
        """Remove a baseline from a station, with its model and scores."""
        return self._call_rpc(self._stub.DetachMethod, _build_method_request(station_id, method))

    def start_training(self, *, adapt: bool = False) -> training_pb2.TrainingRun:
        """Queue a retraining or, with `adapt`, a fine-tuning of new stations. It returns without waiting."""
        task = training_pb2.TrainingRun.TASK_ADAPT if adapt else training_pb2.TrainingRun.TASK_RETRAIN
        return self._call_rpc(self._stub.StartTraining, training_pb2.StartTrainingRequest(task=task))

    def training(self, number: int = 0) -> training_pb2.TrainingRun:
        """Return the state of training run `number`; by default, of the latest."""
        return self._call_rpc(self._stub.GetTraining, training_pb2.GetTrainingRequest(number=number))

    def models(self) -> training_pb2.ListModelsResponse:
        """Return the stored model versions."""
        return self._call_rpc(self._stub.ListModels, training_pb2.ListModelsRequest())

    def activate_model(self, version: int) -> training_pb2.ModelVersion:
        """Make a stored model version the current one."""
        return self._call_rpc(self._stub.ActivateModel, training_pb2.ActivateModelRequest(version=version))

    def roll_back_model(self) -> training_pb2.ModelVersion:
        """Reactivate the version that the current one replaced."""
        return self._call_rpc(self._stub.RollBackModel, training_pb2.RollBackModelRequest())

    def export_model(self, version: int = 0) -> bytes:
        """Return a model version as a safetensors file; by default, the current one."""
        return self._call_rpc(self._stub.ExportModel, training_pb2.ExportModelRequest(version=version)).data

    def import_model(self, data: bytes) -> training_pb2.ModelVersion:
        """Store an exported model file, and make it the current version."""
        return self._call_rpc(self._stub.ImportModel, training_pb2.ModelFile(data=data))

    def status(self) -> training_pb2.FleetStatus:
        """Return the state of the actors, the coordinator, the store and the model."""
        return self._call_rpc(self._stub.GetStatus, training_pb2.GetStatusRequest())


def _build_method_request(station_id: str, method: str) -> opinions_pb2.MethodRequest:
    """Send an unknown `method` as unspecified, so that the gateway's error lists the valid ones."""
    number = get_enum_numbers(opinions_pb2.Method).get(method.lower(), opinions_pb2.METHOD_UNSPECIFIED)
    return opinions_pb2.MethodRequest(station_id=station_id, method=number)


def _parse_quantity(name: str) -> Any:
    numbers = get_enum_numbers(readings_pb2.Quantity)
    if name.lower() not in numbers:
        raise errors.InvalidError(f"unknown quantity {name!r}; expected one of {', '.join(numbers)}")
    return numbers[name.lower()]
