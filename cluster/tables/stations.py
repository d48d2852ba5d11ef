"""The station registry, and each station's outages and treatments. Every key is a station id."""

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table
from roadice.models.domain.station import Outage, Station, Treatment

declare_record(
    Station,
    id="id",
    latitude="latitude",
    longitude="longitude",
    name="name",
    road="road",
    kilometre="kilometre",
    height_m="height_m",
    structure="structure",
    renewed_at="renewed_at",
    has_position="has_position",
    is_portal="is_portal",
    direction="direction",
    depot="depot",
)
declare_record(Outage, quantity="quantity", fault="fault", start="start", end="end", baseline_bias_c="usual_c")
declare_record(Treatment, start="start", end="end", salt_g_m2="salt_g_m2")

STATIONS = create_json_table("station", Station)
RETIRED_STATIONS = create_json_table("retired", Station)
OUTAGES = create_json_table("outages", tuple[Outage, ...])
TREATMENTS = create_json_table("treatments", tuple[Treatment, ...])
