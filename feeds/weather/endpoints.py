"""Request forecasts for the network's points from Open-Meteo or QWeather. No message contains a key."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from typing import Any

import httpx
import numpy as np

from roadice.feeds.errors import InputError
from roadice.feeds.limits import MB
from roadice.feeds.weather.context import ReadContext, WeatherOptions
from roadice.feeds.weather.json_formats import (
    OPEN_METEO,
    OPEN_METEO_VARIABLES,
    detect_provider,
    parse_json,
    read_open_meteo,
    read_qweather,
)
from roadice.models.domain.arrays import HOUR
from roadice.models.weather.raw_run import RawRun
from roadice.models.weather.sampling import Positions

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs each URL, including any API key

MAX_RESPONSE_BYTES = 8 * MB
REQUEST_TIMEOUT_S = 30
MAX_CONSECUTIVE_FAILURES = 3

_FORECAST_HOURS = 72  # 48 hours are left until the run is stale
_PAST_HOURS = 24
_OPEN_METEO_BATCH_SIZE = 50

type _Location = tuple[float, float]


class WeatherEndpoint:
    """An endpoint of `provider`. `name` omits the parts of `url` that may hold a secret."""

    def __init__(self, provider: str, url: str, api_key: str = "") -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError(f"the URL of {provider} is invalid") from None
        self.provider = provider
        self.name = str(self._url.copy_with(userinfo=b"", query=None, fragment=None))
        self._headers = {"User-Agent": "roadice"} | ({"X-QW-Api-Key": api_key} if api_key else {})
        query_keys = [value for name, value in self._url.params.multi_items() if "key" in name.lower()]
        self._secrets = [secret for secret in (api_key, self._url.password, *query_keys) if secret]

    def fetch_parts(self, points: Positions, now: int) -> Iterator[RawRun]:
        """Yield a part for each point, of a run whose time is the current hour.

        If a request fails, the others are still made, up to MAX_CONSECUTIVE_FAILURES. InputError is raised at the end.
        """
        context = ReadContext((), WeatherOptions(run_at=now // HOUR * HOUR))
        locations = zip(points.latitude.tolist(), points.longitude.tolist(), strict=True)
        is_open_meteo = self.provider == OPEN_METEO
        fetch_batch = self._fetch_open_meteo if is_open_meteo else self._fetch_qweather
        failure_count, reason = 0, ""
        with httpx.Client(headers=self._headers, timeout=REQUEST_TIMEOUT_S) as client:
            for batch in batched(locations, _OPEN_METEO_BATCH_SIZE if is_open_meteo else 1, strict=False):
                try:
                    yield from fetch_batch(client, batch, context)
                    failure_count = 0
                except InputError as error:
                    failure_count, reason = failure_count + 1, str(error)
                    if failure_count >= MAX_CONSECUTIVE_FAILURES:
                        break
        if reason:
            raise InputError(reason)

    def _fetch_open_meteo(
        self, client: httpx.Client, batch: tuple[_Location, ...], context: ReadContext
    ) -> list[RawRun]:
        query = {
            "latitude": ",".join(f"{latitude:.3f}" for latitude, _ in batch),
            "longitude": ",".join(f"{longitude:.3f}" for _, longitude in batch),
            "hourly": ",".join(OPEN_METEO_VARIABLES),
            "timeformat": "unixtime",
            "past_hours": str(_PAST_HOURS),
            "forecast_hours": str(_FORECAST_HOURS + 2),
        }
        parts = list(read_open_meteo(self._get_document(client, self._url.copy_merge_params(query)), context, 0))
        if len(parts) != len(batch):
            raise InputError(f"the response has {len(parts)} locations, but {len(batch)} were requested")
        # The response has the position of a grid cell, but its temperatures and height are the requested position's.
        coordinates = np.array(batch, dtype=np.float32)[:, :, None]
        return [
            replace(part, latitude=latitude, longitude=longitude)
            for part, (latitude, longitude) in zip(parts, coordinates, strict=True)
        ]

    def _fetch_qweather(self, client: httpx.Client, batch: tuple[_Location, ...], context: ReadContext) -> list[RawRun]:
        [(latitude, longitude)] = batch
        # QWeather accepts two decimals.
        if "/v7/" in self._url.path:
            url = self._url.copy_merge_params({"location": f"{longitude:.2f},{latitude:.2f}", "unit": "m"})
        else:
            url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/{latitude:.2f}/{longitude:.2f}")
            url = url.copy_set_param("hours", url.params.get("hours", str(_FORECAST_HOURS)))
        return [read_qweather(self._get_document(client, url), context, (latitude, longitude, np.nan))]

    def _get_document(self, client: httpx.Client, url: httpx.URL) -> Any:
        deadline, body = time.monotonic() + REQUEST_TIMEOUT_S, b""
        try:
            with client.stream("GET", url) as response:
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > MAX_RESPONSE_BYTES:
                        raise InputError(f"the response is over the limit of {MAX_RESPONSE_BYTES // MB} MB")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise InputError(f"no complete response within the timeout of {REQUEST_TIMEOUT_S} s") from None
        except httpx.HTTPError as error:
            raise InputError(f"the request failed: {self._redact_secrets(str(error))}") from None
        # An error response may repeat the request.
        text = self._redact_secrets(body.decode(errors="replace"))
        if response.status_code != httpx.codes.OK:
            detail = "redirects are not followed, so give the final URL" if response.is_redirect else repr(text[:200])
            raise InputError(f"the server returned HTTP status {response.status_code}: {detail}")
        document = parse_json(text.encode())
        if detect_provider(document) != self.provider:
            raise InputError(f"the response is not an hourly forecast of {self.provider}")
        return document

    def _redact_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text
