"""A report's period, and its months and nights in the network's time zone."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from roadice.errors import InvalidError

MAX_PERIOD_DAYS = 400  # a year, with a margin
MIN_YEAR, MAX_YEAR = 1971, 2999
_NIGHT_BOUNDARY = time(12)


@dataclass(frozen=True)
class ReportPeriod:
    """Whole local days. Times are epoch seconds. The constructor raises InvalidError for an invalid period.

    Attributes
    ----------
    first_date, last_date
        Both are included.
    zone
        The network's time zone.
    """

    first_date: date
    last_date: date
    zone: ZoneInfo

    def __post_init__(self) -> None:
        if self.first_date > self.last_date:
            raise InvalidError(f"from={self.first_date} is after to={self.last_date}", code="period_reversed")
        if self.first_date.year < MIN_YEAR or self.last_date.year > MAX_YEAR:
            raise InvalidError(f"from={self.first_date} and to={self.last_date} must be in {MIN_YEAR} to {MAX_YEAR}")
        if (day_count := (self.last_date - self.first_date).days + 1) > MAX_PERIOD_DAYS:
            raise InvalidError(
                f"a report covers at most {MAX_PERIOD_DAYS} days, but from and to span {day_count}",
                code="period_too_long",
                values={"days": MAX_PERIOD_DAYS},
            )

    @cached_property
    def months(self) -> list[str]:
        """The months that the period touches, as YYYY-MM."""
        return sorted({f"{day:%Y-%m}" for day in self._dates[:-1]})

    @cached_property
    def month_edges(self) -> list[int]:
        """The start of the period, the start of each later month, and the period's exclusive end."""
        first, *middle, end = self._dates
        return [self._to_timestamp(day, time(0)) for day in (first, *(day for day in middle if day.day == 1), end)]

    @cached_property
    def night_edges(self) -> list[int]:
        """Noon of each date, and of the day after the last. A night belongs to the date on which it begins."""
        return [self._to_timestamp(day, _NIGHT_BOUNDARY) for day in self._dates]

    def find_month_index(self, timestamp: int) -> int | None:
        """Find the month of a time.

        Parameters
        ----------
        timestamp : int
            In epoch seconds.

        Returns
        -------
        int or None
            An index into `months`. None outside the period.
        """
        index = bisect_right(self.month_edges, timestamp) - 1
        return index if 0 <= index < len(self.months) else None

    @cached_property
    def _dates(self) -> list[date]:
        """Each date of the period, and the day after it."""
        return [self.first_date + timedelta(offset) for offset in range((self.last_date - self.first_date).days + 2)]

    def _to_timestamp(self, day: date, local_time: time) -> int:
        return int(datetime.combine(day, local_time, self.zone).timestamp())
