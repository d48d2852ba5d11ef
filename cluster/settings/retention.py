"""The settings of retention and of the archive. A period of 0 days keeps the records permanently."""

from pydantic import field_validator

from roadice.cluster.archive.urls import normalise_archive_url
from roadice.cluster.settings.base import SettingsGroup, declare_setting

MIN_RETENTION_DAYS = 10  # a station actor reads up to nine days, and never reads the archive
MAX_RETENTION_DAYS = 36_500


class RetentionSettings(SettingsGroup):
    """The fields of `Settings` for retention."""

    # a directory or an s3:// URL; by default the location that the store already has, if any
    archive: str | None = declare_setting("archive", None)
    archive_after_days: int = declare_setting("archive_after_days", 35, ge=MIN_RETENTION_DAYS, le=MAX_RETENTION_DAYS)

    keep_readings_days: int = declare_setting("keep_readings_days", 0)
    keep_journal_days: int = declare_setting("keep_journal_days", 0)
    keep_forecasts_days: int = declare_setting("keep_forecasts_days", 240)  # a season, and the time to report on it
    keep_look_back_days: int = declare_setting("keep_look_back_days", 240)
    keep_evidence_days: int = declare_setting("keep_evidence_days", 1830)
    keep_weather_days: int = declare_setting("keep_weather_days", 430)  # training reads 400 days
    keep_feed_batches_days: int = declare_setting("keep_feed_batches_days", 90)

    @field_validator("archive")
    @classmethod
    def _validate_archive_url(cls, url: str | None) -> str | None:
        return normalise_archive_url(url) if url and url.strip() else None

    @field_validator(
        "keep_readings_days",
        "keep_journal_days",
        "keep_forecasts_days",
        "keep_look_back_days",
        "keep_evidence_days",
        "keep_weather_days",
        "keep_feed_batches_days",
    )
    @classmethod
    def _validate_retention_days(cls, days: int) -> int:
        if days and not MIN_RETENTION_DAYS <= days <= MAX_RETENTION_DAYS:
            raise ValueError(
                f"{days} must be from {MIN_RETENTION_DAYS} to {MAX_RETENTION_DAYS} days, or 0 for permanently"
            )
        return days
