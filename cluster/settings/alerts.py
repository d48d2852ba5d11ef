"""The settings of alerts."""

from roadice.cluster.settings.base import SettingsGroup


class AlertSettings(SettingsGroup):
    """The fields of `Settings` for alerts."""
