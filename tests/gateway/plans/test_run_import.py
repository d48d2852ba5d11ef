import pytest

from roadice.errors import InvalidError
from roadice.protos import alerts_pb2
from roadice.protos import plans_pb2 as pb
from tests.support.gateway import NOW
from tests.support.plans import get_latitude


def create_track(first_km, last_km, longitude=24.0003, **values):
    """Return a drive south along A1 at 1 km a minute, which passes km 0 at NOW."""
    kilometres = range(first_km, last_km - 1, -1)
    columns = {
        "times": [NOW - 60 * km for km in kilometres],
        "latitudes": map(get_latitude, kilometres),
        "longitudes": [longitude] * len(kilometres),
        "rates_g_m2": [12] * len(kilometres),
    }
    return pb.SpreaderTrack(vehicle="T1", material="dry_salt", **columns | values)


def test_track_is_logged_once_however_its_exports_overlap(client):
    assert len(client.import_runs(tracks=[create_track(18, 10)], dry_run=True).new_runs) == 1
    assert not client.list_runs().runs
    for track in (create_track(18, 10), create_track(14, 4), create_track(18, 4)):
        response = client.import_runs(tracks=[track], by="Li")
    assert (len(response.new_runs), response.repeated_count) == (0, 1)
    runs = [(run.from_km, run.to_km, run.start.seconds, run.rate_g_m2) for run in client.list_runs().runs]
    assert runs == [(10, 18, NOW - 18 * 60, 12), (4, 10, NOW - 10 * 60, 12)]


def test_track_beside_the_road_is_reported_and_not_logged(client):
    response = client.import_runs(tracks=[create_track(18, 10, longitude=24.01)], by="Li")
    assert (len(response.new_runs), response.spreading_fix_count, response.unmatched_fix_count) == (0, 9, 9)


def test_dry_run_refuses_kilometres_beyond_the_road(client):
    run = alerts_pb2.NewSaltingRun(road="A1", start={"seconds": NOW}, from_km=800, to_km=900)
    with pytest.raises(InvalidError, match="not on road 'A1'"):
        client.import_runs([run], dry_run=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"times": [NOW]}, "one length"),
        ({"times": [NOW, NOW - 1]}, "ascending"),
        ({"times": [NOW, 2**62]}, "times must be"),
        ({"times": [NOW, NOW + 3600]}, "must be within the 300 days"),
        ({"latitudes": [54, float("nan")]}, "latitudes must be from -90"),
    ],
)
def test_invalid_track_is_refused(client, values, message):
    with pytest.raises(InvalidError, match=message):
        client.import_runs(tracks=[create_track(2, 1, **values)], dry_run=True)
