"""The translation catalogs are complete and consistent."""

import json
import re
from collections import ChainMap, Counter

from roadice.cluster.tables.journal import JournalAction
from roadice.gateway.notifications.message_text import MESSAGE_CATALOGS
from roadice.gateway.web.app import STATIC_DIRECTORY
from roadice.models.baselines.fitted_model import OutputType
from roadice.models.baselines.methods import BaselineMethod
from roadice.models.decisions.alert_rules import AlertSeverity, AlertTransition, AlertType
from roadice.models.decisions.salting import CancellationReason
from roadice.models.domain.forecast import Basis, Cause
from roadice.models.domain.health import Health
from roadice.models.domain.readings import Precipitation, Quantity, SurfaceState
from roadice.models.domain.station import Fault
from roadice.models.inference.safety_rules import PHYSICAL_RULES

CATALOG_PARTS = {
    language: [catalog, *(json.loads(path.read_bytes()) for path in STATIC_DIRECTORY.glob(f"lang/**/{language}.json"))]
    for language, catalog in MESSAGE_CATALOGS.items()
}
CATALOGS = {language: dict(ChainMap(*parts)) for language, parts in CATALOG_PARTS.items()}
ENUMS_BY_KEY_PREFIX = {
    "event": [*AlertTransition, *JournalAction],
    "kind": AlertType,
    "method": BaselineMethod,
    "measure": OutputType,
    "stage": list(AlertSeverity)[1:],
    "basis": Basis,
    "cause": Cause,
    "health": Health,
    "fault": Fault,
    "cancellation": CancellationReason,
    "state": SurfaceState,
    "precipitation": Precipitation,
    "quantity": Quantity,
}


def test_languages_have_the_same_keys_and_placeholders():
    english, chinese = (
        {key: set(re.findall(r"{\w+}", text)) for key, text in catalog.items()} for catalog in CATALOGS.values()
    )
    assert english == chinese


def test_no_key_is_in_two_catalogs():
    key_counts = Counter(key for part in CATALOG_PARTS["en"] for key in part)
    assert [key for key, count in key_counts.items() if count > 1] == []


def test_every_displayed_key_has_a_translation():
    expected = {
        f"{prefix}.{member.name.lower()}" for prefix, members in ENUMS_BY_KEY_PREFIX.items() for member in members
    }
    expected.update(f"rule.name.{rule.name}" for rule in PHYSICAL_RULES)
    for script in (STATIC_DIRECTORY / "js").rglob("*.js"):
        source = script.read_text(encoding="utf-8")
        expected.update(re.findall(r'\bt\("([\w.]+)"', source))
        for columns in re.findall(r"columns=\${\[(.*?)]}", source):
            expected.update(f"col.{column}" for column in re.findall(r"\w+", columns))
    assert expected - CATALOGS["en"].keys() == set()
