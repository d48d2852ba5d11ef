"""The gRPC handlers for the station registry, onboarding and sensor muting."""

from roadice.cluster.tables.readings import READING_RANGES
from roadice.cluster.tables.stations import OUTAGES, RETIRED_STATIONS
from roadice.errors import InvalidError
from roadice.gateway.application import Gateway
from roadice.gateway.rpc.converters.common import (
    enum_to_proto,
    get_timestamp_field,
    quantity_from_proto,
    sensor_faults_to_proto,
    timestamp_to_proto,
)
from roadice.gateway.rpc.converters.stations import (
    OUTPUT_ONLY_FIELD,
    donors_to_proto,
    outage_to_proto,
    read_station_fields,
    station_from_proto,
    station_to_proto,
)
from roadice.gateway.services import sensor_muting, station_registry
from roadice.gateway.services.station_registry import ConflictPolicy
from roadice.gateway.state.risk_snapshot import StationRisk
from roadice.models.domain.forecast import Basis
from roadice.models.physics.site import DEFAULT_SITE_PHYSICS
from roadice.protos import stations_pb2 as pb

_CONFLICT_POLICIES = {
    pb.RegisterStationsRequest.IF_KNOWN_UNSPECIFIED: ConflictPolicy.FAIL,
    pb.RegisterStationsRequest.IF_KNOWN_KEEP: ConflictPolicy.KEEP,
    pb.RegisterStationsRequest.IF_KNOWN_UPDATE: ConflictPolicy.UPDATE,
}


class StationHandlers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._cache = gateway, gateway.cache

    def list_stations(self, _: pb.ListStationsRequest) -> pb.ListStationsResponse:
        risks, retired = self._cache.get_risk_snapshot().risks, self._cache[RETIRED_STATIONS]
        positioned_ids = {station_id for station_id, risk in risks.items() if risk.station.has_position}
        return pb.ListStationsResponse(
            stations=map(self._build_status, sorted(risks.values(), key=_get_road_order)),
            retired_ids=sorted(retired),
            unregistered_ids=sorted(self._cache[READING_RANGES].keys() - positioned_ids - retired.keys()),
        )

    def register_stations(self, request: pb.RegisterStationsRequest) -> pb.RegisterStationsResponse:
        if request.if_known not in _CONFLICT_POLICIES:
            raise InvalidError(f"if_known={request.if_known} is not a valid IfKnown")
        stations = list(map(station_from_proto, request.stations))
        heartbeat = self._cache.heartbeat
        result = self._gateway.apply_write(
            station_registry.register_stations,
            stations,
            _CONFLICT_POLICIES[request.if_known],
            heartbeat.capacity if heartbeat else None,
            {station.id for station in request.stations if station.structure},
        )
        return pb.RegisterStationsResponse(added_ids=result.added_ids, updated_ids=result.updated_ids)

    def onboard_stations(self, request: pb.OnboardStationsRequest) -> pb.OnboardStationsResponse:
        stations = list(map(station_from_proto, request.stations))
        result = self._gateway.onboard_stations(
            stations, dry_run=request.dry_run, accept_warnings=request.accept_doubts
        )
        response = pb.OnboardStationsResponse(added=result.added)
        for station, warnings, preview in result.candidates:
            message = response.previews.add(
                station=station_to_proto(station),
                doubts=warnings,
                donors=donors_to_proto(preview.donors),
                physics=pb.SitePhysics(**preview.physics._asdict()),
            )
            for lead_min, mae_c in preview.expected_error_c.items():
                message.expected_errors.add(lead_min=lead_min, mae_c=mae_c)
        return response

    def update_station(self, request: pb.UpdateStationRequest) -> pb.Station:
        field_names = list(request.update_mask.paths) or [field.name for field, _ in request.station.ListFields()]
        changes = read_station_fields(request.station, [name for name in field_names if name != OUTPUT_ONLY_FIELD])
        now = self._cache.get_current_time()
        station = self._gateway.apply_write(
            station_registry.update_station,
            request.station.id,
            changes,
            now,
            changed_at=get_timestamp_field(request, "changed_at"),
            accept_warnings=request.accept_doubts,
        )
        return station_to_proto(station)

    def retire_station(self, request: pb.RetireStationRequest) -> pb.Station:
        return station_to_proto(self._gateway.apply_write(station_registry.retire_station, request.station_id))

    def mute_sensor(self, request: pb.MuteSensorRequest) -> pb.StationStatus:
        start, end = get_timestamp_field(request, "start"), get_timestamp_field(request, "end")
        quantity, now = quantity_from_proto(request.quantity), self._cache.get_current_time()
        self._gateway.apply_write(sensor_muting.mute_sensor, request.station_id, quantity, start, end, now)
        return self.get_status(request.station_id)

    def unmute_sensor(self, request: pb.UnmuteSensorRequest) -> pb.StationStatus:
        quantity, now = quantity_from_proto(request.quantity), self._cache.get_current_time()
        self._gateway.apply_write(sensor_muting.unmute_sensor, request.station_id, quantity, now)
        return self.get_status(request.station_id)

    def get_status(self, station_id: str) -> pb.StationStatus:
        return self._build_status(self._cache.get_risk_snapshot().get_station_risk(station_id))

    def _build_status(self, risk: StationRisk) -> pb.StationStatus:
        station, cache = risk.station, self._cache
        time_range, site_parameters = cache[READING_RANGES].get(station.id), self._gateway.get_site_parameters(station)
        default_basis = Basis.TRANSFERRED if cache.model_version else Basis.FALLBACK
        physics = site_parameters.physics if site_parameters else DEFAULT_SITE_PHYSICS
        outages = sensor_muting.select_active_outages(cache[OUTAGES].get(station.id, ()), cache.get_current_time())
        return pb.StationStatus(
            station=station_to_proto(station),
            basis=enum_to_proto(pb.Basis, site_parameters.basis if site_parameters else default_basis),
            donors=donors_to_proto(site_parameters.donors if site_parameters else ()),
            physics=pb.SitePhysics(**physics._asdict()),
            health=enum_to_proto(pb.Health, risk.health),
            sensors_out=sensor_faults_to_proto(risk.forecast),
            outages=map(outage_to_proto, outages),
            first_reading_at=timestamp_to_proto(time_range.first_timestamp if time_range else None),
            last_reading_at=timestamp_to_proto(time_range.last_timestamp if time_range else None),
        )


def _get_road_order(risk: StationRisk) -> tuple[str, float, str]:
    return risk.station.road, risk.station.kilometre or 0, risk.station.id
