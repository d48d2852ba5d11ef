"""Convert readings and times to plain values that tests compare with literals."""

import math
from datetime import UTC, datetime

from roadice.models.domain.readings import Quantity


def parse_utc(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def get_row_values(readings, index=0):
    """Return the non-missing values of one row by quantity name, rounded to three decimals."""
    values = readings.values[index].tolist()
    return {
        quantity.name.lower(): round(values[quantity], 3) for quantity in Quantity if not math.isnan(values[quantity])
    }


def get_suspect_names(readings):
    return {quantity.name.lower() for quantity in Quantity if readings.suspect[0] >> quantity & 1}
