"""The weather monitor, and one thread for each weather feed that the settings name."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from roadice.gateway.application import Gateway
from roadice.gateway.periodic_tasks import start_periodic_task
from roadice.gateway.weather.monitor import WeatherMonitor

_READER_STOP_TIMEOUT_S = 2


@contextmanager
def run_workers(gateway: Gateway) -> Iterator[None]:
    """Run the feeds within the context. Exit does not wait for a request in progress."""
    monitor, stop_event = gateway.get_component(WeatherMonitor), threading.Event()
    with ExitStack() as stack:
        gateway.warning_providers["weather"] = monitor.has_stopped
        gateway.metrics.registry.register(monitor)
        stack.callback(gateway.metrics.registry.unregister, monitor)
        stack.callback(monitor.feeds.clear)
        if gateway.settings.weather_directory:
            thread = _start_watcher(gateway, gateway.settings.weather_directory, stop_event)
            stack.callback(thread.join, _READER_STOP_TIMEOUT_S)  # it ends its child process
        stack.callback(stop_event.set)
        if gateway.settings.open_meteo_url or gateway.settings.qweather_url:
            _start_pollers(gateway, stop_event)
        yield


def _start_watcher(gateway: Gateway, directory: Path, stop_event: threading.Event) -> threading.Thread:
    from roadice.gateway.weather.watcher import WATCH_INTERVAL_S, WeatherDirectoryWatcher  # imports pandas

    watcher = WeatherDirectoryWatcher(gateway, directory, stop_event)
    gateway.get_component(WeatherMonitor).feeds.append(watcher.status)
    description = f"store the weather in {watcher.status.name}"
    return start_periodic_task(watcher.poll_directory, WATCH_INTERVAL_S, description, stop_event, run_immediately=True)


def _start_pollers(gateway: Gateway, stop_event: threading.Event) -> None:
    from roadice.feeds.weather.endpoints import WeatherEndpoint  # imports pandas
    from roadice.feeds.weather.json_formats import OPEN_METEO, QWEATHER
    from roadice.gateway.weather.poller import CHECK_INTERVAL_S, EndpointPoller

    settings = gateway.settings
    for provider, url, key in (
        (OPEN_METEO, settings.open_meteo_url, None),
        (QWEATHER, settings.qweather_url, settings.qweather_key),
    ):
        if url:
            endpoint = WeatherEndpoint(provider, url.get_secret_value(), key.get_secret_value() if key else "")
            poller = EndpointPoller(gateway, endpoint)
            gateway.get_component(WeatherMonitor).feeds.append(poller.status)
            description = f"store the weather of {endpoint.name}"
            start_periodic_task(poller.poll_if_due, CHECK_INTERVAL_S, description, stop_event, run_immediately=True)
