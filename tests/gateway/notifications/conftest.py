import io
import logging
import ssl

import pytest
import trustme

from roadice.gateway.notifications.delivery import schedule
from roadice.gateway.workers import notifications as workers
from tests.support.alerts import create_alert_gateway
from tests.support.receivers import run_mock_services, run_smtp_server, write_notification_file


@pytest.fixture
def services():
    with run_mock_services() as server:
        yield server


@pytest.fixture
def mailbox():
    with run_smtp_server() as server:
        yield server


@pytest.fixture
def log_stream(caplog):
    """What reaches the root logger. Unlike `caplog`, it omits the loggers that do not propagate."""
    caplog.set_level(logging.DEBUG, "roadice")
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


@pytest.fixture
def short_intervals(monkeypatch):
    monkeypatch.setattr(workers, "SEND_INTERVAL_S", 0.02)
    monkeypatch.setattr(workers, "REVIEW_INTERVAL_S", 0.02)
    monkeypatch.setattr(schedule, "MAX_BACKOFF_S", 0.05)


@pytest.fixture
def create_gateway(store, tmp_path):
    """Yield a function that creates a gateway whose notification file has the given tables."""

    def create_routed_gateway(*tables, top_level="", **settings):
        path = write_notification_file(tmp_path, *tables, top_level=top_level)
        return create_alert_gateway(store, notifications=path, **settings)

    return create_routed_gateway


@pytest.fixture
def tls(tmp_path):
    """A server's TLS context for loopback, and the path of its authority's certificate."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context, str(tmp_path / "ca.pem")
