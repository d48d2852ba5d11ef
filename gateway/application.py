"""The state that gRPC, HTTP and the feeds share: the store, its in-memory cache, and the writes that use both."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, cast

from roadice.cluster.settings import Settings
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.access.tokens import REGISTRY_KEY, TOKEN_REGISTRY
from roadice.cluster.tables.model_registry import SITE_ASSIGNMENTS
from roadice.cluster.tables.record.recording_store import RecordingStore
from roadice.cluster.tables.stations import RETIRED_STATIONS, STATIONS
from roadice.errors import LimitError
from roadice.gateway.alerts.service import AlertService
from roadice.gateway.auth import Authenticator
from roadice.gateway.identity import get_current_user
from roadice.gateway.metrics.alerts import AlertMetrics
from roadice.gateway.metrics.deliveries import DeliveryMetrics
from roadice.gateway.metrics.fleet import FleetMetrics
from roadice.gateway.metrics.instruments import GatewayMetrics
from roadice.gateway.services import station_registry as registry
from roadice.gateway.services.ingest_cache import IngestStore
from roadice.gateway.services.ingestion import IngestBatch, IngestResult, ingest_batch
from roadice.gateway.services.onboarding import OnboardingResult, preview_stations
from roadice.gateway.state.store_cache import StoreCache
from roadice.gateway.state.subscriptions import RiskSubscriptions
from roadice.models.domain.station import Station
from roadice.models.inference.learnt_forecaster import SiteParameters

MAX_PENDING_BATCHES = 16


class Gateway:
    """The composition root of a gateway. Its write methods block on the store, so call them off the event loop."""

    def __init__(self, settings: Settings, store: Store) -> None:
        store = RecordingStore(store, is_simulation=settings.is_simulation, get_user=get_current_user)
        self.settings, self.store = settings, store
        # Each key is reported to the console as a warning while its function returns True.
        self.warning_providers: dict[str, Callable[[], bool]] = {}
        self._components: dict[Callable[[Gateway], Any], Any] = {}
        self._component_lock = threading.RLock()  # a component's constructor may ask for another component
        self.cache = StoreCache(settings, store)
        self.cache.add_table(TOKEN_REGISTRY)
        self.authenticator = Authenticator(settings, lambda: self.cache[TOKEN_REGISTRY].get(REGISTRY_KEY))
        self.subscriptions = RiskSubscriptions(self.cache, settings.max_streams)
        self.metrics = GatewayMetrics(self.cache)
        self.metrics.registry.register(FleetMetrics(self.cache, self.subscriptions))
        self.alert_service = AlertService(self)
        self.metrics.registry.register(AlertMetrics(self.alert_service))
        self.metrics.registry.register(DeliveryMetrics(self.alert_service.outbox))
        self._batch_slots = threading.Semaphore(MAX_PENDING_BATCHES)
        self._ingest_lock, self._ingest_store = threading.Lock(), IngestStore(store)

    def get_component[T](self, component_type: Callable[[Gateway], T]) -> T:
        """Return this gateway's one instance of `component_type`, which is constructed at the first call."""
        if component_type not in self._components:
            with self._component_lock:
                if component_type not in self._components:
                    self._components[component_type] = component_type(self)
        return cast("T", self._components[component_type])

    def ingest_readings(self, batch: IngestBatch) -> IngestResult:
        """Store `batch` and register its unknown station ids. Raise LimitError if too many batches are pending."""
        if not self._batch_slots.acquire(blocking=False):
            raise LimitError(f"{MAX_PENDING_BATCHES} batches are waiting to be stored; retry this batch shortly")
        try:
            with self._ingest_lock:  # concurrent batches for the same stations would conflict and be retried
                result = ingest_batch(self._ingest_store, batch, self.cache.get_current_time())
                self._register_unknown_ids(result.station_ids)
        finally:
            self._batch_slots.release()
        self.metrics.count_readings(result)
        return result

    def register_stations(
        self, stations: Sequence[Station], conflict_policy: registry.ConflictPolicy
    ) -> registry.RegistrationResult:
        """Register all of `stations` or none, within the capacity of the running fleet."""
        return self.apply_write(registry.register_stations, stations, conflict_policy, self._get_capacity())

    def onboard_stations(
        self, stations: Sequence[Station], *, dry_run: bool, accept_warnings: bool
    ) -> OnboardingResult:
        """Validate and preview `stations`, then register all of them or none."""
        now = self.cache.get_current_time()
        candidates = preview_stations(self.store, stations, now, self.settings.stale_after_min)
        added = not dry_run and (accept_warnings or not any(candidate.validation_warnings for candidate in candidates))
        if added:
            self.register_stations(stations, registry.ConflictPolicy.FAIL)
        return OnboardingResult(candidates, added)

    def apply_write[**P, T](
        self, operation: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `operation` with the store, then refresh the cache, so that the caller's next query reads its write."""
        result = operation(self.store, *args, **kwargs)
        self.cache.refresh_from_store()
        return result

    def get_site_parameters(self, station: Station) -> SiteParameters | None:
        """Return the site parameters that `station` has for the current model, or None if it has none."""
        assignment = self.cache[SITE_ASSIGNMENTS].get(station.id)
        if assignment and assignment.is_valid_for(self.cache.model_version, station):
            return SiteParameters.from_bytes(assignment.parameters)
        return None

    def _register_unknown_ids(self, station_ids: Sequence[str]) -> None:
        active, retired = self.cache[STATIONS], self.cache[RETIRED_STATIONS]
        if unknown_ids := [
            station_id for station_id in station_ids if station_id not in active and station_id not in retired
        ]:
            self.apply_write(registry.register_unpositioned_stations, unknown_ids, self._get_capacity())

    def _get_capacity(self) -> int | None:
        heartbeat = self.cache.heartbeat
        return heartbeat.capacity if heartbeat else None
