"""A fleet on a simulated clock, for `demo` and `replay`. It is trained once, then receives readings step by step."""

import logging
import secrets
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path

from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import SecretStr
from rich.live import Live

from roadice.cli.options import load_settings
from roadice.cli.output import format_time, print_result, print_status, show_progress, stdout_console
from roadice.cli.risk_tables import format_level_counts, render_network_risk
from roadice.cli.training_progress import describe_training_run, wait_for_training
from roadice.client import Client
from roadice.cluster.logging_setup import start_logging
from roadice.cluster.tables.weather.runs import write_run
from roadice.errors import PreconditionError, UnauthenticatedError
from roadice.interrupts import CleanupStack
from roadice.models.domain.readings import Readings
from roadice.models.weather.raw_run import RawRun, set_availability
from roadice.protos import DEFAULT_ADDRESS
from roadice.protos.risk_pb2 import NetworkRisk
from roadice.runtime import Service, run_service

ROUND_TIMEOUT_S = 20  # the simulated clock waits for each round, so a slow actor need not be skipped
_MIN_TABLE_ROW_COUNT = 5
_RESERVED_LINE_COUNT = 8  # terminal lines for the table's title and the messages above it


@contextmanager
def run_simulation(
    data_directory: Path | None, *, webhooks: Sequence[str] = (), notifications: Path | None = None, **options: object
) -> Iterator[tuple[Service, Client]]:
    """Run a service in an empty `data_directory`, by default a temporary one. `options` go to `load_settings`.

    The environment's store, Ray cluster, notifications and weather feeds are ignored, so that a simulation cannot
    affect a live fleet. It sends messages only to `webhooks` and to the receivers in the file `notifications`.
    """
    start_logging(logging.WARNING)
    with CleanupStack() as stack:
        temporary_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="roadice-sim-"))
        settings = load_settings(
            data_dir=data_directory or Path(temporary_directory),
            exercise=True,
            webhooks=webhooks,
            notifications=notifications or "",
            patience_s=ROUND_TIMEOUT_S,
            **options,
        )
        if settings.data_dir.exists() and any(settings.data_dir.iterdir()):
            raise PreconditionError(
                f"--data-dir {settings.data_dir} is not empty; a simulation needs its own directory"
            )
        overrides: dict[str, object] = {
            "store": None,
            "ray": None,
            "worker_groups": False,
            "tls_cert": None,
            "tls_key": None,
            "weather_directory": None,
            "open_meteo_url": None,
            "qweather_url": None,
        }
        if settings.read_tokens and not settings.write_tokens:
            overrides["write_tokens"] = (SecretStr(secrets.token_hex()),)
        settings = settings.model_copy(update=overrides)
        token = settings.write_tokens[0].get_secret_value() if settings.write_tokens else ""
        service = stack.enter_context(run_service(settings))
        yield service, stack.enter_context(Client(service.addresses.grpc, token=token))


def store_weather_runs(service: Service, runs: Iterable[RawRun]) -> None:
    """Store the runs of the whole simulation. Each is used once the simulated clock reaches its `available_at`."""
    for run in runs:
        write_run(service.gateway.store, set_availability(run, None))


def start_forecasting(service: Service, client: Client, start_time: int) -> None:
    """Set the clock to `start_time`, train a model on the stored readings, and wait for its first forecasts."""
    service.check_capacity()
    # Until then the actors publish the fallback's forecasts, whose alerts would outlast them.
    with service.gateway.alert_service.suspend_evaluation():
        service.advance_clock(start_time, {})
        print_status(describe_training_run(wait_for_training(client, client.start_training())))
        with show_progress("Starting the station actors") as report_progress:
            service.wait_until_processed(
                lambda heartbeat: report_progress(heartbeat.ready_actor_count, heartbeat.actor_count)
            )
    service.gateway.alert_service.evaluate_alerts()


def print_addresses(service: Service) -> None:
    """Print the addresses of the console and the API."""
    grpc_address, http_url = service.addresses
    command = "roadice risk" if grpc_address == DEFAULT_ADDRESS else f"roadice risk --server {grpc_address}"
    print_status(f"The console is at {http_url}", "bold")
    print_status(
        f"Serving gRPC on {grpc_address} and HTTP on {http_url}. Try `{command}` in another terminal; Ctrl-C stops."
    )


def stream_readings(
    service: Service,
    client: Client,
    readings: Mapping[str, Readings],
    steps: Iterable[tuple[int, int]],
    speed: float,
    zone: tzinfo,
) -> None:
    """Advance the clock through `steps`, add the readings in each interval (start, end], and show the risk.

    `speed` is the ratio of simulated time to real time; 0 runs as fast as possible.
    """
    with Live(console=stdout_console, auto_refresh=False) as live:
        for start, end in steps:
            if (network := _query_network_risk(client)) is None:
                live.update("", refresh=True)
                print_result(f"{format_time(Timestamp(seconds=start), zone)}: the levels now need a token")
            elif stdout_console.is_terminal:
                max_rows = max(_MIN_TABLE_ROW_COUNT, stdout_console.height - _RESERVED_LINE_COUNT)
                live.update(render_network_risk(network, zone, max_rows), refresh=True)
            else:
                print_result(f"{format_time(network.as_of, zone)}: {format_level_counts(network.stations)}")
            deadline = time.monotonic() + ((end - start) / speed if speed else 0)
            service.advance_clock(end, slice_readings(readings, start + 1, end))
            service.wait_until_processed()
            time.sleep(max(0, deadline - time.monotonic()))
        live.update("")
    if (network := _query_network_risk(client)) is not None:
        stdout_console.print(render_network_risk(network, zone))


def _query_network_risk(client: Client) -> NetworkRisk | None:
    """Return None once a named token has closed the server, since the simulation's own client has none."""
    try:
        return client.risk()
    except UnauthenticatedError:
        return None


def slice_readings(readings: Mapping[str, Readings], start: int, end: int) -> dict[str, Readings]:
    """Return each station's readings from `start` to `end`, inclusive."""
    return {station_id: series.select_time_range(start, end) for station_id, series in readings.items()}
