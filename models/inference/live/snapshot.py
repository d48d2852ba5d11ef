"""One station's state at an issue time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roadice.models.domain.arrays import Floats
from roadice.models.domain.readings import Quantity
from roadice.models.domain.station import Fault, Station, Treatment
from roadice.models.domain.weather import PointWeather
from roadice.models.features.lag_features import LagFeatures
from roadice.models.features.signals import Signal, Signals
from roadice.models.inference.bias_correction import RecentErrors
from roadice.models.inference.forecaster import Forecaster
from roadice.models.inference.safety_rules import SafetyPolicy
from roadice.models.outlook.physical_forecast import HeatBalanceSeries
from roadice.models.physics.site import SitePhysics


class HeatBalanceKey(NamedTuple):
    """What a road's heat balance depends on."""

    start: int  # no later reading or treatment
    physics: SitePhysics
    weather: tuple[int, bytes] | None  # the start and the values of a PointWeather


class CachedHeatBalance(NamedTuple):
    """A heat balance that later forecasts may use."""

    key: HeatBalanceKey
    series: HeatBalanceSeries


class StationSnapshot(NamedTuple):
    """Everything that a station's forecast depends on."""

    station: Station
    model: Forecaster
    policy: SafetyPolicy
    signals: Signals  # may continue past the issue time
    lag_features: LagFeatures  # one row
    context: Floats  # [CONTEXT_SIZE]
    weather: PointWeather | None
    treatments: Sequence[Treatment]
    errors: RecentErrors | None  # one row; None if the model has no online correction
    faults: Mapping[Quantity, Fault]
    heat_balances: dict[Signal, CachedHeatBalance]  # the station's cache, by road temperature signal
