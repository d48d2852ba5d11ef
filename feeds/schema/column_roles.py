"""The roles of columns that do not contain a measured quantity."""

from enum import StrEnum


class ColumnRole(StrEnum):
    """Each lower-case member name is a key of a mapping's [columns] table, and must not change."""

    STATION = "station"
    TIME = "time"  # the date and time, or the time of day where there is a DATE
    DATE = "date"
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    HOUR = "hour"
    MINUTE = "minute"
    SENSOR = "sensor"  # with VALUE, the row's quantity; otherwise the number of its road sensor
    VALUE = "value"
    UNIT = "unit"
    QUALITY = "quality"  # the supplier's flag for the whole row
    NAME = "name"
    ROAD = "road"
    KILOMETRE = "kilometre"
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    POSITION = "position"  # latitude and longitude in one cell
    HEIGHT_M = "height_m"
    STRUCTURE = "structure"
    PORTAL = "portal"  # whether the station is at a tunnel's portal
    DIRECTION = "direction"
    DEPOT = "depot"
