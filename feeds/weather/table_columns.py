"""Recognise the columns of a forecast table from its English or Chinese headers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache

from roadice.feeds.errors import InputError, quote_headers, quote_value
from roadice.feeds.parsing.text import normalise_key
from roadice.feeds.parsing.units import DISTANCE_UNITS, Unit, find_unit
from roadice.feeds.schema.column_roles import ColumnRole
from roadice.feeds.schema.header_patterns import match_header
from roadice.feeds.schema.mapping import COLUMN_TARGETS, ColumnMapping, ColumnTarget, ImportMapping
from roadice.feeds.weather.context import WeatherOptions
from roadice.feeds.weather.units import AMOUNT_UNITS, PARAMETER_UNITS, is_total
from roadice.models.domain.arrays import HOUR
from roadice.models.domain.readings import Quantity
from roadice.models.weather.raw_run import Parameter


class ForecastRole(StrEnum):
    """A column that is not a parameter. The values are the names that `--column` takes."""

    RUN_AT = "run_at"
    AVAILABLE_AT = "available_at"
    VALID_AT = "valid_at"
    LEAD_H = "lead_h"
    STATION = "station"
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    HEIGHT_M = "height_m"
    SOURCE = "source"
    SIMULATED = "simulated"
    PRECIP_TYPE = "precip_type"


type ForecastTarget = ForecastRole | Parameter

SINCE_RUN = -1  # the period of a running total
TIME_ROLES = (ForecastRole.RUN_AT, ForecastRole.AVAILABLE_AT, ForecastRole.VALID_AT)

_TARGETS_BY_NAME: dict[str, ForecastTarget] = {str(target): target for target in (*ForecastRole, *Parameter)}
# Normalised names, which a unit or a time zone may follow. The headers of station readings are recognised too.
_NAMES: dict[ForecastTarget, str] = {
    ForecastRole.RUN_AT: "起报时间 起报时次 起报时刻 起报 发布时间 制作时间 "
    "runat runtime run issuedat issuetime "
    "issued inittime init initialtime referencetime forecastreferencetime basetime",
    ForecastRole.AVAILABLE_AT: "接收时间 到达时间 入库时间 availableat availabletime receivedat",
    ForecastRole.VALID_AT: "预报时间 预报时刻 有效时间 validat validtime valid forecasttime fxtime targettime",
    ForecastRole.LEAD_H: "预报时效 时效 leadtime lead step forecasthour forecastperiod",
    ForecastRole.SOURCE: "source model 模式 来源",
    ForecastRole.SIMULATED: "simulated issimulated 模拟",
    ForecastRole.PRECIP_TYPE: "降水相态 相态 天气 weather phase precipitationphase",
    Parameter.AIR_TEMP_C: "温度 预报气温 预报温度 2米气温 2m气温 2米温度 2m温度 temperature2m temperature temp t2m tem",
    Parameter.DEW_POINT_C: "2米露点温度 2m露点温度 dewpoint2m d2m",
    Parameter.HUMIDITY_PCT: "2米相对湿度 2m相对湿度 relativehumidity2m rh2m rhu",
    Parameter.WIND_SPEED_MS: "10米风速 10m风速 windspeed10m",
    Parameter.WIND_U_MS: "u风 10米u风 10mu风 u10 windu",
    Parameter.WIND_V_MS: "v风 10米v风 10mv风 v10 windv",
    Parameter.CLOUD_COVER_PCT: "总云量 云量 totalcloudcover cloudcover cloudiness clouds cloud tcc",
    Parameter.PRECIP_MM_H: "降水量 降雨量 降水 雨量 precipitation precip prcp rainfall pre",
    Parameter.SHORTWAVE_W_M2: "向下短波辐射 短波辐射 太阳辐射 总辐射 shortwaveradiation shortwave solarradiation ghi",
    Parameter.LONGWAVE_W_M2: "向下长波辐射 长波辐射 longwaveradiation longwave",
}
_READING_TARGETS: dict[ColumnTarget, ForecastTarget] = {
    ColumnRole.TIME: ForecastRole.VALID_AT,
    ColumnRole.STATION: ForecastRole.STATION,
    ColumnRole.LATITUDE: ForecastRole.LATITUDE,
    ColumnRole.LONGITUDE: ForecastRole.LONGITUDE,
    ColumnRole.HEIGHT_M: ForecastRole.HEIGHT_M,
    Quantity.AIR_TEMP_C: Parameter.AIR_TEMP_C,
    Quantity.DEW_POINT_C: Parameter.DEW_POINT_C,
    Quantity.HUMIDITY_PCT: Parameter.HUMIDITY_PCT,
    Quantity.WIND_SPEED_MS: Parameter.WIND_SPEED_MS,
    Quantity.PRECIP_MM_H: Parameter.PRECIP_MM_H,
    Quantity.PRECIP_TYPE: ForecastRole.PRECIP_TYPE,
}
_LEAD_UNITS = (Unit("h", "hr hrs hour hours 小时"), Unit("min", "minutes 分钟", 1 / 60))
_ZONE_SUFFIX_PATTERN = re.compile("(?:(?:utc|gmt|bjt|local|世界时|北京时).*)?")
_PERIOD_PATTERN = re.compile(r"(?:过去|逐)?(?P<hours>\d{1,2})(?:小时|hours?|h)(?:累[计积])?")
_RUNNING_TOTAL_PATTERN = re.compile("^(?:累[计积]|accumulated|cumulative)")


@dataclass(frozen=True)
class ForecastColumn:
    """A recognised column."""

    target: ForecastTarget
    unit: Unit | None = None  # None if the header states none
    period_s: int | None = None  # of a total: its length, SINCE_RUN, or None for the time step
    rank: int = 0  # among columns of the same target, the lowest is used
    index: int = 0


def get_allowed_units(target: ForecastTarget) -> tuple[Unit, ...]:
    """Return the units that a column of `target` may have, the canonical one first."""
    if isinstance(target, Parameter):
        units = PARAMETER_UNITS[target]
        return tuple(unit for unit in units if target is Parameter.PRECIP_MM_H or not is_total(unit)) or units
    return {ForecastRole.HEIGHT_M: DISTANCE_UNITS, ForecastRole.LEAD_H: _LEAD_UNITS}.get(target, ())


def extend_mapping(options: WeatherOptions) -> ImportMapping:
    """Return a mapping with which the table formats recognise a forecast's header row."""
    headers = [*" ".join(_NAMES.values()).split(), *_TARGETS_BY_NAME, *options.columns.values()]
    columns = {f"forecast {header}": ColumnMapping(column=header) for header in headers}
    return options.mapping.model_copy(update={"columns": options.mapping.columns | columns})


def resolve_forecast_columns(
    headers: Sequence[str], units: Sequence[str], options: WeatherOptions
) -> dict[ForecastTarget, ForecastColumn]:
    """Return the column of each target. `units` is the row of units below the headers, if there is one."""
    named_columns = {
        normalise_key(column.column): (_READING_TARGETS[COLUMN_TARGETS[name]], column.unit)
        for name, column in options.mapping.columns.items()
        if COLUMN_TARGETS[name] in _READING_TARGETS
    }
    for name, header in options.columns.items():
        if name not in _TARGETS_BY_NAME:
            raise InputError(f"--column {quote_value(name)} is not one of: {', '.join(_TARGETS_BY_NAME)}")
        if normalise_key(header) not in map(normalise_key, headers):
            raise InputError(f"--column {name}: no header is {quote_value(header)}; there are {quote_headers(headers)}")
        named_columns[normalise_key(header)] = _TARGETS_BY_NAME[name], None
    columns: dict[ForecastTarget, ForecastColumn] = {}
    for index, header in enumerate(headers):
        column, unit_name = _match_forecast_header(header), units[index] if index < len(units) else ""
        if named := named_columns.get(normalise_key(header)):
            bracketed = re.search(r"[(\[（](.+)[)\]）]$", header)
            column = ForecastColumn(named[0], rank=-1)
            unit_name = named[1] or (bracketed[1] if bracketed else unit_name)
        if column is None or header in options.mapping.ignore:
            continue
        column = replace(
            column, index=index, unit=column.unit or find_unit(unit_name, get_allowed_units(column.target))
        )
        if column.target is Parameter.PRECIP_MM_H and column.unit is None and column.rank >= 0:
            column = replace(column, unit=AMOUNT_UNITS[0])
        if column.target not in columns or column.rank < columns[column.target].rank:
            columns[column.target] = column
    return columns


@lru_cache(maxsize=4096)
def _match_forecast_header(header: str) -> ForecastColumn | None:
    key = normalise_key(header)
    for name, target in _TARGETS_BY_NAME.items():
        if key == normalise_key(name):
            return ForecastColumn(target, next(iter(get_allowed_units(target)), None))
    if key == "cloudfraction":
        return ForecastColumn(
            Parameter.CLOUD_COVER_PCT, find_unit("fraction", PARAMETER_UNITS[Parameter.CLOUD_COVER_PCT])
        )
    period_s = None
    if period := _PERIOD_PATTERN.search(key):
        key, period_s = key.replace(period[0], "", 1), int(period["hours"]) * HOUR
    elif total := _RUNNING_TOTAL_PATTERN.match(key):
        key, period_s = key[total.end() :], SINCE_RUN
    for target, names in _NAMES.items():
        if period_s and target is not Parameter.PRECIP_MM_H:
            continue
        for suffix in (key.removeprefix(name) for name in names.split() if key.startswith(name)):
            unit = find_unit(suffix.lstrip("/"), get_allowed_units(target))
            if unit or not suffix or (target in TIME_ROLES and _ZONE_SUFFIX_PATTERN.fullmatch(suffix)):
                # The shortest period resolves precipitation best; a bare "temperature" may be the road's.
                return ForecastColumn(target, unit, period_s, 2 * (target is Parameter.AIR_TEMP_C) + abs(period_s or 0))
    if (match := match_header(header)) and (reading_target := _READING_TARGETS.get(match.target)):
        unit = match.unit or (get_allowed_units(reading_target)[0] if match.target is Quantity.PRECIP_MM_H else None)
        return ForecastColumn(reading_target, unit, rank=1)
    return None
