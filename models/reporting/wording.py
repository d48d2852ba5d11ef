"""A report's texts and number formats in one language."""

import json
import math
from datetime import date, datetime
from enum import StrEnum
from importlib.resources import files
from zoneinfo import ZoneInfo

MISSING_VALUE = "–"
_MINUTES_PER_HOUR = 60


class ReportLanguage(StrEnum):
    """The languages of a report. The values are public."""

    EN = "en"
    ZH = "zh"


class ValueFormat(StrEnum):
    """How the values of a column are displayed."""

    TEXT = "text"
    COUNT = "count"
    DECIMAL = "decimal"
    PERCENT = "percent"
    MINUTES = "minutes"


type CellValue = str | float | None


class ReportWording:
    """Translates keys and formats values.

    Parameters
    ----------
    language : ReportLanguage
    zone : ZoneInfo
        The network's time zone.
    """

    def __init__(self, language: ReportLanguage, zone: ZoneInfo) -> None:
        self._zone = zone
        self._catalog: dict[str, str] = json.loads((files(__package__) / "locales" / f"{language}.json").read_bytes())

    def translate(self, key: str, /, **values: object) -> str:
        """Return a text with its placeholders filled.

        Parameters
        ----------
        key : str
            If the value of `count` is 1, the text of ``KEY.one`` is used where the language has one.
        **values
            By placeholder. An integer gets thousands separators.

        Returns
        -------
        str
        """
        singular = self._catalog.get(f"{key}.one") if values.get("count") == 1 else None
        texts = {name: f"{value:,}" if isinstance(value, int) else value for name, value in values.items()}
        return (singular or self._catalog[key]).format_map(texts)

    def format_value(self, value: CellValue, value_format: ValueFormat) -> str:
        """Format a cell.

        Parameters
        ----------
        value : str, float or None
            A fraction for PERCENT. Only exactly 1 is displayed as 100%.
        value_format : ValueFormat

        Returns
        -------
        str
        """
        if value is None or isinstance(value, str):
            return MISSING_VALUE if value is None else value
        match value_format:
            case ValueFormat.PERCENT:
                return "100%" if value == 1 else f"{min(value, 0.999):.1%}"
            case ValueFormat.MINUTES:
                hours, minutes = divmod(math.floor(value + 0.5), _MINUTES_PER_HOUR)
                key = "hours_minutes" if hours and minutes else "hours" if hours else "minutes"
                return self.translate(f"unit.{key}", hours=hours, minutes=minutes)
            case ValueFormat.DECIMAL:
                return f"{value:,.1f}"
            case _:
                return f"{value:,}"

    def format_date(self, day: date, key: str = "format.date") -> str:
        """Format a date, independently of the process's locale.

        Parameters
        ----------
        day : date
        key : str
            ``format.date``, or ``format.month`` for its month alone.

        Returns
        -------
        str
        """
        month_name = self._catalog["month_names"].split()[day.month - 1]
        return self.translate(key, year=str(day.year), month=month_name, day=day.day)

    def format_time(self, timestamp: int) -> str:
        """Format a time in the network's zone.

        Parameters
        ----------
        timestamp : int
            In epoch seconds.

        Returns
        -------
        str
        """
        local_time = datetime.fromtimestamp(timestamp, self._zone)
        return f"{self.format_date(local_time)} {local_time:%H:%M}"
