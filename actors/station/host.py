"""The logic of a station actor, independent of Ray."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

from roadice.actors.station.baseline_runner import BaselineRunner
from roadice.actors.station.messages import ForecastRequest, ForecastResult, StationFailure
from roadice.cluster.store.interface import Record, Store
from roadice.cluster.tables.baselines import BASELINE_ASSIGNMENTS
from roadice.cluster.tables.forecasts import SCORECARDS, load_hourly_forecasts
from roadice.cluster.tables.model_registry import SiteAssignment
from roadice.cluster.tables.readings import load_changed_readings
from roadice.cluster.tables.stations import OUTAGES, STATIONS, TREATMENTS
from roadice.errors import UnavailableError
from roadice.models.domain.arrays import Doubles
from roadice.models.domain.forecast import Forecast
from roadice.models.domain.readings import Readings
from roadice.models.inference.ensemble import GlobalModel
from roadice.models.inference.fallback import FALLBACK_FORECASTER
from roadice.models.inference.forecast_history import FORECAST_HISTORY_S
from roadice.models.inference.learnt_forecaster import LearntForecaster, SiteParameters
from roadice.models.inference.safety_rules import SafetyPolicy
from roadice.models.inference.station_forecaster import READING_HISTORY_S, StationForecaster, issue_forecasts

BATCH_SIZE = 512  # stations that share their reads of the store; it bounds the memory of a call
_INPUT_TABLES = STATIONS, OUTAGES, TREATMENTS, BASELINE_ASSIGNMENTS


@dataclass
class _StationState:
    forecaster: StationForecaster
    revision: int  # of the readings
    input_revisions: list[int]  # of the other records that it was built from
    baselines: BaselineRunner
    assignment: SiteAssignment | None = None

    def assign_model(self, assignment: SiteAssignment | None, global_model: GlobalModel | None) -> None:
        if assignment != self.assignment:
            self.forecaster.model = (
                LearntForecaster(assignment.version, global_model, SiteParameters.from_bytes(assignment.parameters))
                if assignment and global_model
                else FALLBACK_FORECASTER
            )
            self.assignment = assignment

    def build_result(self, forecast: Forecast) -> ForecastResult:
        """Encode `forecast`, which has just been issued, with the records that accompany it."""
        forecaster, now = self.forecaster, forecast.issued_at
        is_hourly = forecaster.forecast_history.contains_forecast(forecast)
        baselines = self.baselines.run_baselines(forecaster.cleaned, forecast, add_to_history=is_hourly)
        scorecard = SCORECARDS.encode(forecaster.compute_scorecard(now)) if is_hourly else None
        return ForecastResult(now, forecast.to_bytes(), scorecard, baselines)


class StationHost:
    """The cached state of the stations of one actor. Each is loaded from the store on first use."""

    def __init__(self, store: Store, policy: SafetyPolicy | None = None) -> None:
        self._store, self._policy = store, policy or SafetyPolicy()
        self._states: dict[str, _StationState] = {}

    def update_stations(self, now: int, station_ids: Sequence[str]) -> dict[str, Doubles | StationFailure]:
        """Load the new data of `station_ids`, and return each station's summary for its neighbours."""

        def update_batch(batch_ids: Sequence[str]) -> list[Doubles]:
            self._refresh_stations(batch_ids, now)
            return [self._states[station_id].forecaster.build_summary(now) for station_id in batch_ids]

        return self._map_batches(station_ids, update_batch)

    def issue_forecasts(
        self, now: int, requests: Mapping[str, ForecastRequest], global_model: GlobalModel | None
    ) -> dict[str, ForecastResult | StationFailure]:
        """Return a forecast for each of `requests`, by station id. `global_model` is None for the fallback."""

        def forecast_batch(batch_ids: Sequence[str]) -> list[ForecastResult]:
            if missing_ids := [station_id for station_id in batch_ids if station_id not in self._states]:
                self._refresh_stations(missing_ids, now)
            states = [self._states[station_id] for station_id in batch_ids]
            contexts, assignments, weathers = zip(*(requests[station_id] for station_id in batch_ids), strict=True)
            for state, assignment in zip(states, assignments, strict=True):
                state.assign_model(assignment, global_model)
            forecasts = issue_forecasts([state.forecaster for state in states], now, contexts, weathers)
            return [state.build_result(forecast) for state, forecast in zip(states, forecasts, strict=True)]

        return self._map_batches(list(requests), forecast_batch)

    def evict_stations(self, station_ids: Sequence[str] | None = None) -> None:
        """Drop the state of `station_ids`, or of all stations."""
        for station_id in list(self._states) if station_ids is None else station_ids:
            self._states.pop(station_id, None)

    def _map_batches[T](
        self, station_ids: Sequence[str], function: Callable[[Sequence[str]], Sequence[T]], batch_size: int = BATCH_SIZE
    ) -> dict[str, T | StationFailure]:
        """Call `function`, which returns a result for each station, on batches of `station_ids`.

        A batch that raises an exception is repeated in halves, so `function` must be idempotent. A single station that
        raises one is evicted, and the exception becomes its result.
        """
        results: dict[str, T | StationFailure] = {}
        for batch_ids in batched(station_ids, batch_size, strict=False):
            try:
                results.update(zip(batch_ids, function(batch_ids), strict=True))
                continue
            except UnavailableError:
                raise  # a store failure affects all stations, so the coordinator repeats the call
            except Exception:
                failure = StationFailure(traceback.format_exc())
            if len(batch_ids) > 1:
                results |= self._map_batches(batch_ids, function, (len(batch_ids) + 1) // 2)
            else:
                self.evict_stations(batch_ids)
                results[batch_ids[0]] = failure
        return results

    def _refresh_stations(self, station_ids: Sequence[str], now: int) -> None:
        """Add each station's new readings to its state, or rebuild the state if any other input has changed."""
        records = self._store.get([(table.kind, station_id) for station_id in station_ids for table in _INPUT_TABLES])
        inputs = dict(zip(station_ids, batched(records, len(_INPUT_TABLES), strict=True), strict=True))
        ids_by_revision: defaultdict[int | None, list[str]] = defaultdict(list)
        for station_id, input_records in inputs.items():
            state = self._states.get(station_id)
            is_current = state and state.input_revisions == [record.revision for record in input_records]
            ids_by_revision[state.revision if state and is_current else None].append(station_id)
        for since, group_ids in ids_by_revision.items():
            revision, changed = load_changed_readings(self._store, group_ids, now - READING_HISTORY_S, since)
            for station_id, readings in changed.items():
                if since is None:
                    self._states[station_id] = self._build_state(inputs[station_id], readings, revision, now)
                else:
                    # The state is absent while it changes, so an exception cannot leave it half updated.
                    state = self._states.pop(station_id)
                    state.forecaster.add_readings(readings)
                    state.revision, self._states[station_id] = revision, state

    def _build_state(self, inputs: Sequence[Record], readings: Readings, revision: int, now: int) -> _StationState:
        """Build a station's state from its records of `_INPUT_TABLES`, and from its `readings` as of `revision`."""
        station_record, outage_record, treatment_record, _ = inputs
        station_id, station = station_record.key, STATIONS.decode_record(station_record)
        if station is None:
            raise LookupError(f"station {station_id} is not in the registry")
        forecaster = StationForecaster(
            station,
            readings,
            OUTAGES.decode_record(outage_record) or (),
            load_hourly_forecasts(self._store, station_id, now - FORECAST_HISTORY_S, now),
            TREATMENTS.decode_record(treatment_record) or (),
            self._policy,
        )
        input_revisions = [record.revision for record in inputs]
        return _StationState(forecaster, revision, input_revisions, BaselineRunner(self._store, station_id))
