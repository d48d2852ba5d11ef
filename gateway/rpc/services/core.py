"""The Roadice service: risk, readings, stations, baselines and training."""

from roadice.gateway.application import Gateway
from roadice.gateway.rpc.baselines import BaselineHandlers
from roadice.gateway.rpc.method_table import Access, MethodBinding
from roadice.gateway.rpc.readings import ReadingHandlers
from roadice.gateway.rpc.risk import RiskHandlers
from roadice.gateway.rpc.scores import ScoreHandlers
from roadice.gateway.rpc.stations import StationHandlers
from roadice.gateway.rpc.training import TrainingHandlers
from roadice.protos import service_pb2

SERVICE = service_pb2.DESCRIPTOR.services_by_name["Roadice"]


def build_method_table(gateway: Gateway) -> dict[str, MethodBinding]:
    """Return the binding of each method, by its name in service.proto."""
    risk, readings, scores = RiskHandlers(gateway), ReadingHandlers(gateway), ScoreHandlers(gateway)
    stations, baselines, training = StationHandlers(gateway), BaselineHandlers(gateway), TrainingHandlers(gateway)
    return {
        "GetNetworkRisk": MethodBinding(risk.get_network_risk, Access.READ),
        "WatchRisk": MethodBinding(risk.watch_risk, Access.READ),
        "GetForecast": MethodBinding(risk.get_forecast, Access.READ),
        "GetHistory": MethodBinding(readings.get_history, Access.READ),
        "Ingest": MethodBinding(readings.ingest_readings, Access.WRITE),
        "GetScorecard": MethodBinding(scores.get_scorecard, Access.READ),
        "ListStations": MethodBinding(stations.list_stations, Access.READ),
        "RegisterStations": MethodBinding(stations.register_stations, Access.WRITE),
        "OnboardStations": MethodBinding(stations.onboard_stations, Access.WRITE),
        "UpdateStation": MethodBinding(stations.update_station, Access.WRITE),
        "RetireStation": MethodBinding(stations.retire_station, Access.WRITE),
        "MuteSensor": MethodBinding(stations.mute_sensor, Access.WRITE),
        "UnmuteSensor": MethodBinding(stations.unmute_sensor, Access.WRITE),
        "AttachMethod": MethodBinding(baselines.attach_method, Access.WRITE),
        "DetachMethod": MethodBinding(baselines.detach_method, Access.WRITE),
        "StartTraining": MethodBinding(training.start_training, Access.WRITE),
        "GetTraining": MethodBinding(training.get_training, Access.READ),
        "ListModels": MethodBinding(training.list_models, Access.READ),
        "ActivateModel": MethodBinding(training.activate_model, Access.WRITE),
        "RollBackModel": MethodBinding(training.roll_back_model, Access.WRITE),
        "ExportModel": MethodBinding(training.export_model, Access.READ),
        "ImportModel": MethodBinding(training.import_model, Access.WRITE),
        "GetStatus": MethodBinding(training.get_status, Access.READ),
    }
