"""Convert long-format tables, which have one row per value and a column that names the sensor, to wide format."""

from dataclasses import replace

import pyarrow.compute as pc

from roadice.feeds.formats.text_table import TextTable, check_column_count
from roadice.feeds.parsing.text import clean_cell
from roadice.feeds.reader.column_resolution import ColumnLayout
from roadice.feeds.schema.column_roles import ColumnRole

_PIVOT_ROLES = (ColumnRole.SENSOR, ColumnRole.VALUE, ColumnRole.UNIT)


def pivot_to_wide(table: TextTable, layout: ColumnLayout) -> TextTable:
    """Return the same rows with one sparse column per sensor, so that sensor names are resolved as headers."""
    pivot_indices = {role: layout.roles[role].index for role in _PIVOT_ROLES if role in layout.roles}
    other_indices = [index for index in range(len(table.headers)) if index not in pivot_indices.values()]
    headers = [table.headers[index] for index in other_indices]
    columns = [table.columns[index] for index in other_indices]
    units = [""] * len(other_indices)
    sensor_column = pc.utf8_lower(pc.utf8_trim_whitespace(table.columns[pivot_indices[ColumnRole.SENSOR]]))
    unit_column = table.columns[pivot_indices[ColumnRole.UNIT]] if ColumnRole.UNIT in pivot_indices else None
    sensor_names = sensor_column.unique().to_pylist()
    check_column_count(sensor_names)
    for sensor_name in sensor_names:
        is_sensor_row = pc.equal(sensor_column, sensor_name)
        values = table.columns[pivot_indices[ColumnRole.VALUE]]
        sensor_units = [""] if unit_column is None else unit_column.filter(is_sensor_row).unique().to_pylist()
        if len(sensor_units) > 1:  # a unit within a cell overrides the column's
            values = pc.binary_join_element_wise(values, unit_column, " ")
        headers.append(clean_cell(sensor_name))
        columns.append(pc.if_else(is_sensor_row, values, ""))
        units.append(sensor_units[0])
    return replace(
        table, headers=tuple(headers), columns=columns, units=tuple(units), sensor_names=sensor_column, numbers={}
    )
