"""Runs a station's baseline methods. A failure in them never prevents the main forecast."""

import logging

from roadice.actors.station.messages import BaselineResult
from roadice.cluster.store.interface import Store
from roadice.cluster.tables.baselines import BASELINE_PREDICTIONS, load_baseline_set
from roadice.errors import UnavailableError
from roadice.models.baselines.live_runner import BaselineSet
from roadice.models.domain.forecast import Forecast
from roadice.models.quality.checks import CleanedReadings

log = logging.getLogger(__name__)


class BaselineRunner:
    """The baselines of one station. It is rebuilt from the store whenever the station's assignments change."""

    def __init__(self, store: Store, station_id: str) -> None:
        self._baselines: BaselineSet | None = None
        try:
            self._baselines = load_baseline_set(store, station_id)
        except UnavailableError:
            raise
        except Exception:
            log.exception("the second opinions of station %s cannot be loaded; attach them again", station_id)

    def run_baselines(
        self, cleaned: CleanedReadings, forecast: Forecast, *, add_to_history: bool
    ) -> BaselineResult | None:
        """Return the predictions that accompany `forecast`, or None if there are no baselines or they have failed."""
        if self._baselines is None:
            return None
        try:
            predictions = self._baselines.predict_all(cleaned, forecast, add_to_history=add_to_history)
            history = self._baselines.history_bytes if add_to_history else None
            return BaselineResult(BASELINE_PREDICTIONS.encode(predictions), history)
        except Exception:
            log.exception("the second opinions of station %s failed; attach them again", forecast.station_id)
            self._baselines = None
            return None
