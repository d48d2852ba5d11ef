"""Store a run from a weather service at intervals."""

import logging
from typing import TYPE_CHECKING

from roadice.feeds.errors import InputError
from roadice.feeds.weather.endpoints import WeatherEndpoint
from roadice.gateway.weather.ingestion import describe_missing_data, load_network, store_run
from roadice.gateway.weather.monitor import WeatherFeedStatus, WeatherMonitor
from roadice.models.domain.arrays import MINUTE
from roadice.models.weather.lattice import build_sample_points, thin_positions
from roadice.models.weather.raw_run import RawRun, merge_raw_runs

if TYPE_CHECKING:
    from roadice.gateway.application import Gateway

log = logging.getLogger(__name__)

CHECK_INTERVAL_S = 30
FIRST_RETRY_DELAY_S = 5 * MINUTE


class EndpointPoller:
    """Requests a run when the newest stored one is due for renewal, so restarts and other gateways spend no quota."""

    def __init__(self, gateway: Gateway, endpoint: WeatherEndpoint) -> None:
        self._gateway, self._endpoint = gateway, endpoint
        self._interval_s = gateway.settings.weather_poll_min * MINUTE
        self._next_attempt_at = 0
        self._retry_delay_s = 0  # 0 unless the last poll failed for most points
        self.status = WeatherFeedStatus(endpoint.name)

    def poll_if_due(self) -> None:
        """Fetch and store a run if one is due. A failure is logged, and retried after a delay that doubles."""
        gateway = self._gateway
        now = gateway.cache.get_current_time()
        runs = gateway.get_component(WeatherMonitor).list_runs(self._endpoint.provider)
        has_recent_run = any(0 <= now - run.available_at < self._interval_s for run in runs[:1])
        if now < self._next_attempt_at or (has_recent_run and not self._retry_delay_s):
            return
        points = thin_positions(build_sample_points(*load_network(gateway.store)), gateway.settings.weather_poll_points)
        if not len(points):
            return
        # Set before the requests, so that a failure of the store does not repeat them at every check.
        self._retry_delay_s = min(2 * self._retry_delay_s or FIRST_RETRY_DELAY_S, self._interval_s)
        self._next_attempt_at = now + self._retry_delay_s
        parts: list[RawRun] = []
        error = ""
        try:
            for part in self._endpoint.fetch_parts(points, now):
                parts.append(part)
        except InputError as failure:
            error = f"{len(points) - len(parts)} of {len(points)} points failed: {failure}"
        if parts:
            error = self._store_parts(parts) or error
        if 2 * len(parts) > len(points):
            self._retry_delay_s, self._next_attempt_at = 0, now + self._interval_s
        self.status.error = error
        if error:
            self.status.failure_count += 1
            log.error("%s: %s", self.status.name, error)

    def _store_parts(self, parts: list[RawRun]) -> str:
        """Store `parts` as one run, and return why it is unusable or incomplete, if it is."""
        gateway = self._gateway
        try:
            result = gateway.apply_write(store_run, merge_raw_runs(parts), gateway.cache.get_current_time())
        except ValueError as error:
            return str(error)
        missing = describe_missing_data(result.summary.valid_until is not None, result.summary.gap_hours)
        return missing and f"the run {missing}"
