import pytest

from roadice.feeds.schema.mapping import load_mapping
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from tests.feeds.assertions import get_row_values, get_suspect_names, parse_utc
from tests.feeds.builders import (
    build_datex_measurements,
)


def test_datex_preserves_sensors_value_times_and_error_flags(read_batch):
    road = "<roadSurfaceTemperature>{}<temperature>{}</temperature></roadSurfaceTemperature>"
    readings = read_batch(
        build_datex_measurements(
            road.format("", -1.5) + "<weatherRelatedRoadConditionType>blackIce</weatherRelatedRoadConditionType>",
            road.format("<dataError>true</dataError>", 4),
            "<wind><windSpeed><speed>36</speed></windSpeed></wind><noPrecipitation>true</noPrecipitation>",
            "<measurementOrCalculationTime>2024-01-14T08:00:00Z</measurementOrCalculationTime>"
            "<temperature><airTemperature><temperature>-3</temperature></airTemperature></temperature>",
        )
    ).readings["7"]
    assert readings.times.tolist() == [parse_utc("2024-01-14 08:00"), parse_utc("2024-01-14 09:00")]
    assert get_row_values(readings) == {"air_temp_c": -3}
    assert get_row_values(readings, 1) == {
        **{"surface_temp_c": -1.5, "surface_temp_2_c": 4, "surface_state": SurfaceState.ICE},
        **{"wind_speed_ms": 10, "precip_type": Precipitation.NONE},
    }
    assert readings.suspect.tolist() == [0, 1 << Quantity.SURFACE_TEMP_2_C]


V2_FAULT = (
    "<measurementEquipmentFault><faultCreationTime>2024-01-14T08:00Z</faultCreationTime></measurementEquipmentFault>"
)
V3_FAULT = "<physicalQuantityFault><physicalQuantityFaultType>other</physicalQuantityFaultType></physicalQuantityFault>"
AIR = "<basicData><temperature><airTemperature><temperature>-3</temperature></airTemperature></temperature></basicData>"


def build_road_data(temperature, *states, attributes=""):
    conditions = "".join(
        f"<weatherRelatedRoadConditionType>{state}</weatherRelatedRoadConditionType>" for state in states
    )
    return (
        f"<basicData>{conditions}<roadSurfaceConditionMeasurements><roadSurfaceTemperature {attributes}>"
        f"<temperature>{temperature}</temperature></roadSurfaceTemperature></roadSurfaceConditionMeasurements></basicData>"
    )


def build_indexed_document(values, version=2, time="2024-01-14T10:00:00Z", status="real"):
    tag = "measuredValue" if version == 2 else "physicalQuantity"
    body = "".join(f'<{tag} index="{index}"><{tag}>{value}</{tag}></{tag}>' for index, value in values.items())
    time = time if version == 2 else f"<timeMeaning>endTime</timeMeaning><timeValue>{time}</timeValue>"
    return (
        f'<payload xmlns="http://datex2.eu/schema/{version}"><informationStatus>{status}</informationStatus>'
        f'<siteMeasurements><measurementSiteReference id="7"/>{body}'
        f"<measurementTimeDefault>{time}</measurementTimeDefault></siteMeasurements></payload>"
    )


@pytest.mark.parametrize(("version", "fault"), [(2, V2_FAULT), (3, V3_FAULT)])
def test_datex_fault_marks_only_its_own_values(read_batch, version, fault):
    readings = read_batch(build_indexed_document({1: fault + build_road_data(4, "dry"), 2: AIR}, version)).readings["7"]
    assert readings.times.tolist() == [parse_utc("2024-01-14 10:00")]
    assert get_row_values(readings) == {"surface_temp_c": 4, "surface_state": SurfaceState.DRY, "air_temp_c": -3}
    assert get_suspect_names(readings) == {"surface_temp_c", "surface_state"}


def test_datex_fault_applies_to_every_mapped_quantity(read_batch):
    columns = {name: column.column for name, column in load_mapping("datex").columns.items()}
    names = [quantity.name.lower() for quantity in Quantity if " " not in columns.get(quantity.name.lower(), " ")]
    words = {"surface_state": "dry", "precip_type": "rain", "wind_speed_ms": "<windSpeed>1</windSpeed>"}
    data = "".join(f"<{columns[name]}>{words.get(name, 1)}</{columns[name]}>" for name in names)
    readings = read_batch(build_indexed_document({1: f"{V3_FAULT}<basicData>{data}</basicData>"}, 3)).readings["7"]
    assert get_suspect_names(readings) == set(names)


@pytest.mark.parametrize(
    "document",
    [
        build_indexed_document({1: build_road_data(4)}, status="test"),
        build_indexed_document({1: build_road_data(4, attributes='supplierCalculatedDataQuality="0"')}),
    ],
)
def test_datex_test_data_and_zero_quality_are_suspect(read_batch, document):
    assert get_suspect_names(read_batch(document).readings["7"]) == {"surface_temp_c"}


@pytest.mark.parametrize("flag", ["true", "1"])
def test_datex_forecast_is_not_stored(read_batch, flag):
    forecast = f"<forecast>{flag}</forecast>" + build_road_data(4, "dry")
    batch = read_batch(
        build_indexed_document({1: forecast, 2: "<forecast>false</forecast>" + build_road_data(-1, "ice")}, 3)
    )
    assert get_row_values(batch.readings["7"]) == {"surface_temp_c": -1, "surface_state": SurfaceState.ICE}
    assert "values marked as forecasts are not stored" in batch.report.notes
    assert not read_batch(build_indexed_document({1: forecast}, 3)).readings


@pytest.mark.parametrize(
    "values",
    [
        {1: V2_FAULT, 2: build_road_data(-2, "ice")},
        {20: build_road_data(-2, "ice"), 10: V3_FAULT},
        {1: "", 2: build_road_data(-2, "ice")},
        {1: V2_FAULT, 2: AIR, 3: V2_FAULT, 4: build_road_data(-2, "ice"), 5: V2_FAULT},
        {101: V2_FAULT, 801: V2_FAULT, 802: build_road_data(-2, "ice")},
        {802: build_road_data(-2, "ice")},
        {2: build_road_data(-2, "ice"), 1: build_road_data(3)},
    ],
)
def test_datex_second_sensor_keeps_its_number(read_batch, values):
    actual = get_row_values(read_batch(build_indexed_document(values)).readings["7"])
    assert actual.items() >= {"surface_temp_2_c": -2, "surface_state_2": SurfaceState.ICE}.items()
    assert "surface_state" not in actual


def test_datex_sensor_numbers_persist_between_documents(read_batch):
    complete = build_indexed_document({1: AIR, 2: build_road_data(1), 3: build_road_data(2)})
    partial = build_indexed_document({1: V2_FAULT, 3: build_road_data(-2)}, time="2024-01-14T10:10:00Z")
    assert get_row_values(read_batch(complete, partial).readings["7"], 1) == {"surface_temp_2_c": -2}


def test_datex_keeps_the_most_hazardous_of_values_that_share_a_column(read_batch):
    values = {index: build_road_data(-index, "wet", "blackIce", "moist") for index in range(1, 7)}
    for index, (film_m, precip_type) in enumerate([(0, "snow"), (0.001, "freezingRain")], 7):
        values[index] = (
            f"<basicData><iceLayerThickness><distance>{film_m}</distance></iceLayerThickness>"
            f"<precipitationType>{precip_type}</precipitationType></basicData>"
        )
    expected = {"surface_temp_c": -1, "surface_temp_4_c": -6, "surface_state": SurfaceState.ICE, "ice_film_mm": 1}
    expected["precip_type"] = Precipitation.FREEZING_RAIN
    assert get_row_values(read_batch(build_indexed_document(values)).readings["7"]).items() >= expected.items()


def test_datex_extended_enumeration_value(read_batch):
    tag = "weatherRelatedRoadConditionType"
    data = f'<basicData><{tag} _extendedValue="frost">_extended</{tag}></basicData>'
    assert get_row_values(read_batch(build_indexed_document({1: data}, 3)).readings["7"]) == {
        "surface_state": SurfaceState.FROST
    }


def test_time_meaning_may_precede_the_time_value(read_batch):
    time = "<timeMeaning>endTime</timeMeaning><timeValue>2024-01-14T11:00:00Z</timeValue>"
    document = build_datex_measurements("<airTemperature><temperature>1</temperature></airTemperature>")
    readings = read_batch(document.replace("2024-01-14T10:00:00+01:00", time)).readings["7"]
    assert readings.times.tolist() == [parse_utc("2024-01-14 11:00")]
