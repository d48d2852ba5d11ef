"""`roadice serve`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roadice.cli.file_options import FileOptions, add_file_options
from roadice.cli.options import (
    DataDirectoryOption,
    GrpcPortOption,
    HttpPortOption,
    NetworkTimezoneOption,
    RuleFileOption,
    StationsPerActorOption,
    StoreOption,
    WebhooksOption,
    declare_option,
    load_settings,
)
from roadice.interrupts import wait_for_interrupt

if TYPE_CHECKING:
    from roadice.feeds.reader.station_list import StationList
    from roadice.gateway.application import Gateway

logger = logging.getLogger(__name__)


@add_file_options
def run_server(
    data_directory: DataDirectoryOption = None,
    store_url: StoreOption = None,
    ray_address: Annotated[
        str | None,
        declare_option("--ray", "ADDRESS", "Join a Ray cluster: HOST:6379 from a node, else ray://HOST:10001."),
    ] = None,
    worker_groups: Annotated[
        bool, typer.Option("--worker-groups", help="Run stations and training only on the Ray nodes marked for each.")
    ] = False,
    stations_per_actor: StationsPerActorOption = None,
    host: Annotated[
        str | None, declare_option("--host", "ADDRESS", "Address to listen on.  [default: 127.0.0.1]")
    ] = None,
    grpc_port: GrpcPortOption = None,
    http_port: HttpPortOption = None,
    threshold: Annotated[
        float | None,
        declare_option("--threshold", "P", "Probability threshold of the levels: the cost-loss ratio of salting."),
    ] = None,
    rules_path: RuleFileOption = None,
    watched_directories: Annotated[
        list[Path] | None, declare_option("--watch", "DIR", "Import the files that appear in this directory.")
    ] = None,
    poll_urls: Annotated[
        list[str] | None, typer.Option("--poll", metavar="URL", envvar="ROADICE_POLL", help="Feed to poll.")
    ] = None,
    poll_interval_s: Annotated[
        float, typer.Option("--poll-every", min=1, metavar="SECONDS", help="Polling interval.")
    ] = 60,
    feeds_path: Annotated[
        Path | None, declare_option("--feeds", "FILE", "TOML file of directories and URLs, each with its own settings.")
    ] = None,
    force_feeds: Annotated[
        bool, typer.Option("--force-feeds", help="Store what --watch and --poll read, whatever it contradicts.")
    ] = False,
    network_timezone: NetworkTimezoneOption = None,
    webhooks: WebhooksOption = None,
    notifications_path: Annotated[
        Path | None, declare_option("--notifications", "FILE", "TOML file of receivers and routes.")
    ] = None,
    *,
    options: FileOptions,
) -> None:
    """Run the fleet and its gateway until interrupted."""
    from roadice.cluster.logging_setup import start_logging
    from roadice.runtime import run_service

    settings = load_settings(
        data_dir=data_directory,
        store=store_url,
        ray=ray_address,
        worker_groups=worker_groups or None,
        stations_per_actor=stations_per_actor,
        host=host,
        grpc_port=grpc_port,
        http_port=http_port,
        threshold=threshold,
        rules=rules_path,
        feeds=feeds_path,
        network_timezone=options.resolve_network_timezone(network_timezone),
        webhooks=webhooks or None,
        notifications=notifications_path,
        exercise=False,
    )
    start_logging(logging.INFO, settings.log_format)
    from roadice.feeds.sources.base import FeedSource
    from roadice.feeds.sources.configuration import load_feed_sources
    from roadice.feeds.sources.directory_watcher import DirectoryWatcher
    from roadice.feeds.sources.url_poller import UrlPoller
    from roadice.gateway.feed_runner import run_feeds

    mapping, station_list = options.loaded_mapping, options.station_list
    sources: list[FeedSource] = [
        DirectoryWatcher(directory, mapping, station_id=options.station_id) for directory in watched_directories or ()
    ]
    sources += [UrlPoller(url, mapping, poll_interval_s, options.station_id) for url in poll_urls or ()]
    for source in sources:
        source.force = force_feeds
    sources += load_feed_sources(settings.feeds_path) if settings.feeds_path else []
    with suppress(KeyboardInterrupt), run_service(settings) as service:
        logger.info("serving gRPC on %s and HTTP on %s", *service.addresses)
        _apply_station_list(service.gateway, station_list)
        with run_feeds(service.gateway, sources):
            # An external cluster that is down or too small may recover, and queries must be served meanwhile.
            if not settings.ray:
                service.check_capacity()
                logger.info("the fleet is running")
            wait_for_interrupt()


def _apply_station_list(gateway: Gateway, station_list: StationList) -> None:
    """Apply what has changed in the list. A mistaken position is logged and skipped, so that the others are served."""
    from roadice.cluster.tables.stations import STATIONS
    from roadice.gateway.imports.file_imports import get_fleet_capacity
    from roadice.gateway.services.station_registry import ConflictPolicy, register_stations
    from roadice.models.transfer.station_validation import check_positions

    errors, warnings = check_positions(station_list.stations, gateway.cache[STATIONS].values())
    for warning in warnings.values():
        logger.warning("--stations: %s", warning)
    for error in errors.values():
        logger.error("--stations: %s. The row is skipped; if it is right, use `roadice import --force`", error)
    stations = [station for station in station_list.stations if station.id not in errors]
    capacity = get_fleet_capacity(gateway.store)
    gateway.apply_write(register_stations, stations, ConflictPolicy.LIST, capacity, station_list.structure_ids)


def register_commands(root: typer.Typer) -> None:
    root.command("serve")(run_server)
