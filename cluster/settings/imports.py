"""The settings of imports."""

from pathlib import Path

from roadice.cluster.settings.base import SettingsGroup, declare_setting


class ImportSettings(SettingsGroup):
    """The fields of `Settings` for imports."""

    feeds_path: Path | None = declare_setting("feeds", None)  # the TOML file of watched directories and polled URLs
