"""The settings of roads."""

from roadice.cluster.settings.base import SettingsGroup, declare_setting
from roadice.models.domain.stretch import DEFAULT_MAX_STATION_DISTANCE_KM


class RoadSettings(SettingsGroup):
    """The fields of `Settings` for roads."""

    # A section is UNKNOWN if no station with a valid forecast is this near.
    max_station_distance_km: float = declare_setting(
        "max_station_distance_km", DEFAULT_MAX_STATION_DISTANCE_KM, gt=0, le=200
    )
