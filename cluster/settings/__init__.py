"""Settings, in order of precedence: command-line options, ROADICE_* environment variables, and the defaults."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote
from zoneinfo import available_timezones

from pydantic import SecretStr, field_validator
from pydantic_settings import NoDecode

from roadice.cluster.logging_setup import LogFormat
from roadice.cluster.rule_file import read_rule_tables
from roadice.cluster.settings.access import AccessSettings
from roadice.cluster.settings.alerts import AlertSettings
from roadice.cluster.settings.base import declare_setting
from roadice.cluster.settings.imports import ImportSettings
from roadice.cluster.settings.notifications import NotificationSettings
from roadice.cluster.settings.plans import PlanSettings
from roadice.cluster.settings.record import RecordSettings
from roadice.cluster.settings.retention import RetentionSettings
from roadice.cluster.settings.roads import RoadSettings
from roadice.cluster.settings.weather import WeatherSettings
from roadice.cluster.store.interface import get_default_store_url
from roadice.models.domain.forecast import STALE_AFTER_MIN
from roadice.models.domain.risk_level import DEFAULT_THRESHOLD
from roadice.models.inference.safety_rules import AgencyRule, SafetyPolicy

MAX_RESPONSE_MIN = 300  # an alert looks six hours ahead
MAX_SALT_HOURS = 12
MAX_NICE = 19
_TLS_FILE_PATTERN = re.compile(r"([?&]ssl_\w+=)([^&#]+)")


class Settings(
    WeatherSettings,
    RoadSettings,
    PlanSettings,
    AlertSettings,
    NotificationSettings,
    AccessSettings,
    RecordSettings,
    ImportSettings,
    RetentionSettings,
):
    """The configuration of a gateway and its fleet."""

    data_dir: Path = declare_setting("data_dir", Path("roadice-data"))
    # a URL, which may hold a password; by default SQLite in `data_dir`
    store: str | None = declare_setting("store", None, repr=False)
    ray: str | None = declare_setting("ray", None)  # an existing cluster's address; by default Ray is embedded
    # stations and training run only on the nodes that declare a resource for them
    worker_groups: bool = declare_setting("worker_groups", False)
    stations_per_actor: int = declare_setting("stations_per_actor", 1, ge=1)

    host: str = declare_setting("host", "127.0.0.1")
    grpc_port: int = declare_setting("grpc_port", 50051, ge=0, le=65535)  # 0 selects a free port
    http_port: int = declare_setting("http_port", 8451, ge=0, le=65535)
    max_streams: int = declare_setting("max_streams", 256, ge=1)
    read_tokens: Annotated[tuple[SecretStr, ...], NoDecode] = declare_setting("read_tokens", (), exclude=True)
    write_tokens: Annotated[tuple[SecretStr, ...], NoDecode] = declare_setting("write_tokens", (), exclude=True)
    tls_cert: Path | None = declare_setting("tls_cert", None)
    tls_key: Path | None = declare_setting("tls_key", None)
    log_format: LogFormat = declare_setting("log_format", "text")

    # a treatment's cost over the loss that it prevents
    threshold: float = declare_setting("threshold", DEFAULT_THRESHOLD, gt=0, lt=1)
    stale_after_min: int = declare_setting("stale_after_min", STALE_AFTER_MIN, ge=1, le=360)
    # given as the path of a TOML file
    rules: Annotated[tuple[AgencyRule, ...], NoDecode] = declare_setting("rules", ())

    # stored when a gateway starts; read the zone in use from `StoreCache.zone`
    network_timezone: str | None = declare_setting("network_timezone", None)
    # for a road that has no response time of its own
    response_min: int = declare_setting("response_min", 60, ge=0, le=MAX_RESPONSE_MIN)
    salt_hours: float = declare_setting("salt_hours", 6, gt=0, le=MAX_SALT_HOURS)
    alert_sender: str = declare_setting("alert_sender", "roadice", pattern=r"^[A-Za-z0-9.@_-]+$")  # CAP's `sender`
    # host names by which browsers reach the console
    http_names: Annotated[tuple[str, ...], NoDecode] = declare_setting("http_names", ())
    map_tiles: str | None = declare_setting("map_tiles", None, pattern=r"^https?://[A-Za-z0-9.:{}-]+/\S*\{z\}")
    map_credit: str = declare_setting("map_credit", "")

    retrain_days: float = declare_setting("retrain_days", 7, ge=0)  # 0 trains only on demand
    training_effort: float = declare_setting("training_effort", 1, gt=0)
    training_workers: int = declare_setting("training_workers", 8, ge=1)  # at most; never more than there are cores
    training_nice: int = declare_setting("training_nice", MAX_NICE, ge=0, le=MAX_NICE)

    round_timeout_s: float = declare_setting("patience_s", 1, gt=0)  # a round continues without actors that exceed it
    actor_timeout_s: float = declare_setting("actor_timeout_s", 30, gt=0)  # an actor that exceeds it is restarted

    is_simulation: bool = declare_setting("exercise", False)  # the demo or a replay, on a simulated clock

    @field_validator("data_dir")
    @classmethod
    def _resolve_path(cls, path: Path) -> Path:
        """Make `path` absolute, since Ray's processes have another working directory and another home."""
        return path.expanduser().resolve()

    @field_validator("store")
    @classmethod
    def _resolve_store_url(cls, url: str | None) -> str | None:
        """Make the file paths in `url` absolute."""
        url = url and url.strip()  # a secret that was made from a file ends in a newline
        scheme, _, location = (url or "").partition("://")
        if scheme == "sqlite" and location:
            return f"sqlite://{cls._resolve_path(Path(location))}"
        # Symbolic links are not resolved, since a certificate is renewed by changing one.
        return url and _TLS_FILE_PATTERN.sub(
            lambda match: match[1] + quote(str(Path(unquote(match[2])).expanduser().absolute())), url
        )

    @field_validator("http_names", "read_tokens", "write_tokens", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        return value.split() if isinstance(value, str) else value

    @field_validator("rules", mode="before")
    @classmethod
    def _read_rule_file(cls, value: object) -> object:
        """Replace a path by the rules in its file. Ray's nodes receive the rules, and do not need the file."""
        return (value and read_rule_tables(Path(value).expanduser())) or () if isinstance(value, str | Path) else value

    @field_validator("read_tokens", "write_tokens")
    @classmethod
    def _validate_tokens(cls, tokens: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        if not all(re.fullmatch(r"[A-Za-z0-9._~+/=-]{16,}", token.get_secret_value()) for token in tokens):
            raise ValueError("tokens are separated by spaces, and each has 16 or more letters, digits or ._~+/=-")
        return tokens

    @field_validator("network_timezone")
    @classmethod
    def _validate_timezone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
            raise ValueError(f"{name!r} is not a time zone such as Asia/Shanghai or Europe/Vilnius")
        return name

    @property
    def safety_policy(self) -> SafetyPolicy:
        return SafetyPolicy(self.stale_after_min, self.rules)

    @property
    def store_url(self) -> str:
        return self.store or get_default_store_url(self.data_dir)
