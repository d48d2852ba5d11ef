"""Input files and helpers that several test modules share."""

import io

import openpyxl

from tests.feeds.assertions import parse_utc

CURRENT_TIME = parse_utc("2024-01-14 10:05")  # five minutes after the default time of build_single_reading
CLEAN_CSV = """Station,Time,Road temp (°C),Air temp (°C),Surface state,Visibility m
Süd,2024-01-13 23:45,-1.5,-2.25,wet,2000
Süd,2024-01-14 00:00,-1.8,-2.5,ice,1500
206,2024-01-14 13:30,0.4,,dry,
"""


def build_csv(headers, *rows):
    return f"station,time,{headers}\n" + "".join(
        f"A,2024-01-14 10:{minute:02},{cells}\n" for minute, cells in enumerate(rows)
    )


def build_workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for cells in rows:
            sheet.append(cells)
    book.save(file)
    return file.getvalue()


def build_datex_document(body):
    return f'<d2LogicalModel xmlns="http://datex2.eu/schema/2/2_0"><payloadPublication>{body}</payloadPublication></d2LogicalModel>'


def build_datex_measurements(*values):
    measured_values = "".join(
        f"<measuredValue><measuredValue><basicData>{value}</basicData></measuredValue></measuredValue>"
        for value in values
    )
    default_time = "<measurementTimeDefault>2024-01-14T10:00:00+01:00</measurementTimeDefault>"
    return build_datex_document(
        f'<siteMeasurements><measurementSiteReference id="7"/>{default_time}{measured_values}</siteMeasurements>'
    )


def build_single_reading(value, time="10:00"):
    return f"station,time,road temp °C\nA,2024-01-14T{time}Z,{value}\n".encode()


def poll_surface_temps(source):
    return [
        value
        for batch in source.poll_batches()
        for readings in batch.readings.values()
        for value in readings.values[:, 0].tolist()
    ]
