"""The gRPC handlers for training runs, model versions and the fleet's status."""

import time
from importlib.metadata import version as get_package_version

from roadice.cluster.tables.fleet import ACTOR_STARTS
from roadice.cluster.tables.model_registry import MODEL_VERSIONS, ModelVersion
from roadice.cluster.tables.stations import STATIONS
from roadice.cluster.tables.training_runs import TRAINING_RUNS, TrainingRun, queue_run
from roadice.errors import InvalidError, NotFoundError
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.common import enum_to_proto, timestamp_to_proto
from roadice.gateway.services import model_versions
from roadice.models.training.schedule import TrainingTask
from roadice.protos import training_pb2 as pb


class TrainingHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._cache, self._store = gateway, gateway.cache, gateway.store
        self._release = get_package_version("roadice")

    def start_training(self, request: pb.StartTrainingRequest) -> pb.TrainingRun:
        if request.task not in pb.TrainingRun.Task.values():
            raise InvalidError(f"task={request.task} is not a valid Task")
        task = TrainingTask.ADAPT if request.task == pb.TrainingRun.TASK_ADAPT else TrainingTask.RETRAIN
        return run_to_proto(self._gateway.apply_write(queue_run, task, self._cache.get_current_time()))

    async def get_training(self, request: pb.GetTrainingRequest) -> pb.TrainingRun:
        runs = self._cache[TRAINING_RUNS]
        run = runs.get(str(request.number or len(runs)))
        if run is None:
            raise NotFoundError(f"there is no training run {request.number or 'yet'}")
        return run_to_proto(run)

    async def list_models(self, _: pb.ListModelsRequest) -> pb.ListModelsResponse:
        versions = sorted(self._cache[MODEL_VERSIONS].values(), key=lambda version: -version.number)
        return pb.ListModelsResponse(models=map(self._version_to_proto, versions))

    def activate_model(self, request: pb.ActivateModelRequest) -> pb.ModelVersion:
        return self._version_to_proto(self._gateway.apply_write(model_versions.activate_model, request.version))

    def roll_back_model(self, _: pb.RollBackModelRequest) -> pb.ModelVersion:
        return self._version_to_proto(self._gateway.apply_write(model_versions.roll_back_model))

    def export_model(self, request: pb.ExportModelRequest) -> pb.ModelFile:
        return pb.ModelFile(data=model_versions.export_model(self._store, request.version))

    def import_model(self, request: pb.ModelFile) -> pb.ModelVersion:
        return self._version_to_proto(self._gateway.apply_write(model_versions.import_model, request.data))

    async def get_status(self, _: pb.GetStatusRequest) -> pb.FleetStatus:
        cache = self._cache
        status = pb.FleetStatus(
            release=self._release,
            now=timestamp_to_proto(cache.get_current_time()),
            exercise=self._gateway.settings.is_simulation,
            stations=len(cache[STATIONS]),
            actor_restarts=sum(start.restart_count for start in cache[ACTOR_STARTS].values()),
            store_age_s=time.time() - cache.refreshed_at,
            model_version=cache.model_version,
            model_error=cache.model_error,
        )
        if heartbeat := cache.heartbeat:
            status.capacity = heartbeat.capacity
            status.actors, status.actors_ready = heartbeat.actor_count, heartbeat.ready_actor_count
            status.coordinator_age_s = time.time() - heartbeat.sent_at
        return status

    def _version_to_proto(self, version: ModelVersion) -> pb.ModelVersion:
        card = version.card
        return pb.ModelVersion(
            version=version.number,
            current=version.number == self._cache.model_version,
            replaced=version.previous_version,
            reason=version.reason,
            trained_at=timestamp_to_proto(card.trained_at),
            data_start=timestamp_to_proto(card.data_start),
            data_end=timestamp_to_proto(card.data_end),
            rows=card.row_count,
            scores=card.scores,
            note=card.note,
        )


def run_to_proto(run: TrainingRun) -> pb.TrainingRun:
    return pb.TrainingRun(
        number=run.number,
        task=enum_to_proto(pb.TrainingRun.Task, run.task),
        state=enum_to_proto(pb.TrainingRun.State, run.state),
        as_of=timestamp_to_proto(run.as_of),
        started_at=timestamp_to_proto(run.started_at),
        finished_at=timestamp_to_proto(run.finished_at),
        step=run.step,
        steps_done=run.completed_step_count,
        steps=run.step_count,
        model_version=run.version,
        promoted=run.promoted,
        message=run.message,
    )
