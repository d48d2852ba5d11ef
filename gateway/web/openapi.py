"""The public names of the OpenAPI schemas.

Generated clients use these names, so they are fixed here and do not follow the Python class names.
"""

import json
import re
from typing import Any

from roadice.gateway.notifications.payloads import (
    AlertPayload,
    AlertStationPayload,
    AlertTextPayload,
    SaltingRunPayload,
)
from roadice.gateway.record.journal_payloads import JournalEntryPayload
from roadice.gateway.web.routes.alerts import (
    AcknowledgementRequest,
    OfficerRequest,
    ResponseTimeRequest,
    SaltingRunRequest,
)
from roadice.gateway.web.routes.baselines import BaselinePayload, BaselineScorePayload, BaselineStepPayload
from roadice.gateway.web.routes.console import ConsoleStatePayload
from roadice.gateway.web.routes.risk import NetworkRiskPayload, RoadListPayload
from roadice.gateway.web.routes.stations import DonorPayload, HistoryPayload, StationForecastPayload
from roadice.gateway.web.schemas import (
    ForecastStepPayload,
    OnsetWindowPayload,
    OutlookPayload,
    ReadingPayload,
    RiskPayload,
    RoadPayload,
    ScorePayload,
)
from roadice.models.decisions.alert_rules import AlertType
from roadice.models.decisions.salting import CancellationReason
from roadice.models.domain.forecast import Basis, Cause
from roadice.models.domain.health import Health
from roadice.models.domain.station import Fault, Structure

SCHEMA_NAMES: dict[type, str] = {
    AcknowledgementRequest: "Acknowledgement",
    AlertPayload: "Alert",
    Basis: "Basis",
    Cause: "Cause",
    DonorPayload: "Donor",
    Fault: "Fault",
    Health: "Health",
    HistoryPayload: "History",
    JournalEntryPayload: "JournalEntry",
    AlertType: "Kind",
    ConsoleStatePayload: "Live",
    NetworkRiskPayload: "NetworkRisk",
    BaselinePayload: "Opinion",
    BaselineScorePayload: "OpinionScore",
    BaselineStepPayload: "OpinionStep",
    OutlookPayload: "Outlook",
    AlertStationPayload: "Place",
    ReadingPayload: "Reading",
    ResponseTimeRequest: "ResponseTime",
    RiskPayload: "Risk",
    RoadPayload: "Road",
    RoadListPayload: "Roads",
    SaltingRunRequest: "Salting",
    SaltingRunPayload: "SaltingRun",
    ScorePayload: "Score",
    OfficerRequest: "Signed",
    CancellationReason: "Spoiler",
    StationForecastPayload: "StationForecast",
    ForecastStepPayload: "Step",
    Structure: "Structure",
    AlertTextPayload: "Text",
    OnsetWindowPayload: "Window",
}
_SCHEMA_REFERENCE = re.compile(r"(?<=#/components/schemas/)\w+")


def apply_schema_names(document: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of an OpenAPI document with SCHEMA_NAMES in its schema keys, titles and references."""
    public_names = {schema_type.__name__: name for schema_type, name in SCHEMA_NAMES.items()}

    def get_public_name(class_name: str) -> str:
        return public_names.get(class_name, class_name)

    text = _SCHEMA_REFERENCE.sub(lambda match: get_public_name(match[0]), json.dumps(document))
    renamed: dict[str, Any] = json.loads(text)
    renamed["components"]["schemas"] = {
        get_public_name(class_name): schema | {"title": get_public_name(class_name)}
        for class_name, schema in renamed["components"]["schemas"].items()
    }
    return renamed
