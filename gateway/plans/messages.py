"""The notifications about a plan, in the words of the console's catalogs."""

import json
from collections.abc import Sequence
from datetime import datetime, tzinfo
from enum import StrEnum
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

from roadice.cluster.tables.planning.plans import AcceptedPlan
from roadice.gateway.notifications.message_text import MESSAGE_CATALOGS, format_kilometres
from roadice.gateway.notifications.notification import Notification
from roadice.gateway.plans.payloads import AcceptedPlanPayload, PlanRunPayload, compute_totals
from roadice.models.planning.invalidation import PlanConflict
from roadice.models.planning.items import PlanAction, PlanItem, TreatmentPass
from roadice.models.planning.layout import NO_DEPOT

MAX_LISTED_LINES = 30


class PlanEvent(StrEnum):
    """The journal's event is "plan_VALUE", and the notification's type is "plan.VALUE"."""

    ACCEPTED = "accepted"
    EDITED = "edited"
    INVALIDATED = "invalidated"
    KEPT = "kept"  # an officer has seen the conflicts, and changed nothing


def build_accepted_payload(
    plan: AcceptedPlan, runs: Sequence[PlanRunPayload] = (), *, with_items: bool = True
) -> AcceptedPlanPayload:
    """Return the published form of `plan`."""
    values = {name: value for name, value in vars(plan).items() if name in AcceptedPlanPayload.model_fields}
    return AcceptedPlanPayload.model_validate(
        values | {"totals": compute_totals(plan.items), "items": plan.items if with_items else (), "runs": runs}
    )


def build_notification(plan: AcceptedPlan, event: PlanEvent, zone: tzinfo) -> Notification:
    """Return the message about `event`, for the receivers of the plan's depot and roads."""
    concerned = plan.conflicts if event is PlanEvent.INVALIDATED else plan.items
    return Notification(
        type=f"plan.{event}",
        text={language: _PlanFormatter(language, zone).format_message(plan, event) for language in MESSAGE_CATALOGS},
        data=build_accepted_payload(plan).model_dump(mode="json"),
        roads=tuple(dict.fromkeys(line.road for line in concerned)),
        depots=() if plan.depot == NO_DEPOT else (plan.depot,),
        link_path=f"#plan?{urlencode({'depot': plan.depot})}",
        thread_id=f"plan/{plan.depot}",
    )


@cache
def _load_catalog(language: str) -> dict[str, str]:
    directory = files("roadice.gateway") / "web" / "static" / "lang"
    parts = (json.loads((directory / part / f"{language}.json").read_bytes()) for part in ("alerts", "plan"))
    return {key: text for part in parts for key, text in part.items()}


class _PlanFormatter:
    def __init__(self, language: str, zone: tzinfo) -> None:
        self._language, self._zone, self._catalog = language, zone, _load_catalog(language)

    def format_message(self, plan: AcceptedPlan, event: PlanEvent) -> str:
        totals = compute_totals(plan.items)
        headline = self._translate(
            f"plan.message.{event}",
            depot=self._translate("plan.no_depot") if plan.depot == NO_DEPOT else plan.depot,
            by=plan.updated_by,
            km=f"{totals.treat_km:.1f}",
            tonnes=f"{totals.tonnes:.1f}",
        )
        if event is PlanEvent.INVALIDATED:
            lines = list(map(self._format_conflict, plan.conflicts))
        else:
            lines = [*filter(None, [" ".join(plan.note.split())]), *self._format_items(plan.items)]
        if (omitted_count := len(lines) - MAX_LISTED_LINES) > 0:
            lines[MAX_LISTED_LINES:] = [self._translate("plan.message.more", count=omitted_count)]
        return "\n".join([headline, *lines, self._translate("plan.notice")])

    def _format_items(self, items: Sequence[PlanItem]) -> list[str]:
        passes = sorted(
            ((planned, item) for item in items for planned in item.passes), key=lambda pair: pair[0].leave_by
        )
        lines = [self._format_pass(planned, item) for planned, item in passes]
        for item in items:
            if item.action in (PlanAction.PATROL, PlanAction.REVIEW):
                action = self._translate(f"plan.action.{item.action}")
                reason = self._translate(f"plan.reason.{item.reason}")
                lines.append(
                    self._translate(
                        "plan.message.other", stretch=self._format_stretch(item), action=action, reason=reason
                    )
                )
        return lines

    def _format_pass(self, planned: TreatmentPass, item: PlanItem) -> str:
        work = [self._translate("plan.plough")] if planned.plough else []
        if planned.material:
            material = self._catalog.get(f"run.material.{planned.material}", planned.material)
            count = f"{planned.application_count} × " if planned.application_count > 1 else ""
            work.append(f"{material} {count}{planned.rate_g_m2:g} g/m², {planned.tonnes:.1f} t")
        return self._translate(
            "plan.message.pass",
            stretch=self._format_stretch(item),
            work=" + ".join(work) or self._translate("plan.note.no_rule"),
            leave_by=self._format_time(planned.leave_by),
            window="–".join(
                dict.fromkeys(self._format_time(time, "%H:%M") for time in (planned.start_from, planned.start_by))
            ),
        )

    def _format_conflict(self, conflict: PlanConflict) -> str:
        time = self._format_time(conflict.due_at) if conflict.due_at else ""
        return f"{self._format_stretch(conflict)}: {self._translate(f'plan.conflict.{conflict.kind}', time=time)}"

    def _format_stretch(self, line: PlanItem | PlanConflict) -> str:
        return f"{line.road} {format_kilometres(line.start_km, line.end_km, line.direction, self._language)}".strip()

    def _format_time(self, timestamp: int, time_format: str = "%m-%d %H:%M") -> str:
        return datetime.fromtimestamp(timestamp, self._zone).strftime(time_format)

    def _translate(self, key: str, **values: object) -> str:
        return self._catalog[key].format(**values)
