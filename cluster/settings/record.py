"""The settings of record."""

from roadice.cluster.settings.base import SettingsGroup


class RecordSettings(SettingsGroup):
    """The fields of `Settings` for record."""
