from contextlib import nullcontext
from datetime import UTC
from types import SimpleNamespace

import pytest

from roadice.cli.simulation import run_simulation, stream_readings
from tests.support.gateway import NOW


def test_simulation_continues_after_a_token_closes_the_server(client, capsys):
    client.create_token("admin", "administrator", require_tokens=True)
    times = []
    service = SimpleNamespace(advance_clock=lambda time, _: times.append(time), wait_until_processed=lambda: None)
    stream_readings(service, client, {}, [(NOW, NOW + 900), (NOW + 900, NOW + 1800)], 0, UTC)
    assert times == [NOW + 900, NOW + 1800]
    assert "10:15 UTC: the levels now need a token" in capsys.readouterr().out


@pytest.mark.parametrize("is_explicit", [False, True])
def test_simulation_notifies_only_by_an_explicit_file(monkeypatch, tmp_path, is_explicit):
    path = tmp_path / "rehearsal.toml" if is_explicit else None
    monkeypatch.setenv("ROADICE_NOTIFICATIONS", str(tmp_path / "live.toml"))
    addresses = SimpleNamespace(grpc="127.0.0.1:0")
    monkeypatch.setattr(
        "roadice.cli.simulation.run_service",
        lambda settings: nullcontext(SimpleNamespace(settings=settings, addresses=addresses)),
    )
    monkeypatch.setattr("roadice.cli.simulation.start_logging", lambda level: None)
    with run_simulation(None, notifications=path) as (service, _):
        assert (service.settings.notifications, service.settings.is_simulation) == (path, True)
