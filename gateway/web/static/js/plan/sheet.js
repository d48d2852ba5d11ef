// One depot's plan, laid out for a phone, a desk and paper.

import { Icon } from "../components.js";
import { openSaltingDialog } from "../dialogs.js";
import {
  formatDateTime, formatDayTime, formatKilometre, formatNumber, formatPercent, formatTime, getTimeZone, hasTranslation, t,
} from "../i18n.js";
import { html, state } from "../state.js";

const NO_DEPOT = "-";
const ACTIONS = ["treat", "patrol", "review", "none"];
const MAX_LISTED_NAMES = 12;

export const getDepotName = (depot) => (depot === NO_DEPOT ? t("plan.no_depot") : depot);
export const describeMaterial = (name) => (hasTranslation(`run.material.${name}`) ? t(`run.material.${name}`) : name);
export const describeStretch = ({ road, start_km: startKm, end_km: endKm }) => `${road} ${formatKilometre(startKm)}–${formatKilometre(endKm)}`;
export const formatLength = (km) => t("plan.km", { km: formatNumber(km) });
export const formatTonnes = (tonnes) => t("plan.tonnes", { tonnes: formatNumber(tonnes, tonnes < 1 ? 2 : 1) });
const joinParts = (...parts) => parts.filter(Boolean).join(" · ");

export function PlanStatus({ accepted, isDraft }) {
  const status = accepted ? (accepted.invalidated_at ? "invalidated" : "accepted") : isDraft ? "draft" : "proposal";
  return html`<span class="tag plan-status ${status}">${t(`plan.status.${status}`)}</span>`;
}

export function PlanTotals({ totals }) {
  const entries = [
    ["treat", formatLength(totals.treat_km)],
    totals.tonnes > 0 && ["tonnes", formatTonnes(totals.tonnes)],
    totals.load_count > 0 && ["loads", totals.load_count],
    totals.leave_by && ["leave_by", formatDayTime(totals.leave_by)],
    totals.patrol_km > 0 && ["patrol", formatLength(totals.patrol_km)],
    totals.review_km > 0 && ["review", formatLength(totals.review_km)],
  ];
  const renderEntry = ([key, value]) => html`<div class=${`total-${key}`}><dt>${t(`plan.total.${key}`)}</dt><dd>${value}</dd></div>`;
  return html`<dl class="plan-totals">${entries.filter(Boolean).map(renderEntry)}</dl>`;
}

export function PlanConflicts({ accepted, children }) {
  const renderConflict = (conflict) => html`<li>
    <b>${describeStretch(conflict)}</b>${conflict.direction !== "both" && ` (${t(`run.direction.${conflict.direction}`)})`}${" "}
    ${t(`plan.conflict.${conflict.kind}`, { time: formatDayTime(conflict.due_at) })}
  </li>`;
  return html`<section class="plan-conflicts" role="alert">
    <h2>${t("plan.invalidated", { time: formatDayTime(accepted.invalidated_at) })}</h2>
    <ul tabindex="0">${accepted.conflicts.map(renderConflict)}</ul>
    ${children}
  </section>`;
}

export function PlanCaveats({ plan, roads }) {
  const listNames = (names) => names.slice(0, MAX_LISTED_NAMES).join(", ") + (names.length > MAX_LISTED_NAMES ? " …" : "");
  const unpostedRoads = plan.unposted_roads.filter((road) => roads?.has(road));
  const texts = [
    t("plan.notice"),
    plan.simulated_weather && t("plan.simulated"),
    plan.unplanned_station_ids.length > 0 && t("plan.unplanned", { names: listNames(plan.unplanned_station_ids) }),
    unpostedRoads.length > 0 && t("plan.unposted", { names: listNames(unpostedRoads) }),
  ];
  return html`<div class="plan-caveats">${texts.filter(Boolean).map((text) => html`<p>${text}</p>`)}</div>`;
}

/** `content` has the `items` and the `totals` to show. `accepted` is null for a proposal. */
export function PlanSheet({ plan, content, accepted, isDraft, onEdit }) {
  const { items, totals } = content;
  const renderSection = (action) => {
    const selected = items.filter((item) => item.action === action);
    if (action === "treat") selected.sort((a, b) => Date.parse(a.passes[0].leave_by) - Date.parse(b.passes[0].leave_by));
    return selected.length > 0 && html`<section key=${action} class="plan-section ${action}">
      <h2>${t(`plan.action.${action}`)} <small>${formatLength(totals[`${action}_km`])}</small></h2>
      <ul>${selected.map((item) => html`<${PlanItem} key=${item.number} item=${item} accepted=${accepted} onEdit=${onEdit} />`)}</ul>
    </section>`;
  };
  const materials = Object.entries(totals.tonnes_by_material).map(([name, tonnes]) => `${describeMaterial(name)} ${formatTonnes(tonnes)}`);
  return html`<article class="card plan-sheet">
    <header>
      <div>
        <h1>${t("plan.title")} · ${getDepotName(content.depot)} <${PlanStatus} accepted=${accepted} isDraft=${isDraft} /></h1>
        <p>${t("plan.period", { start: formatDateTime(accepted?.accepted_at ?? plan.as_of), end: formatDateTime(content.end ?? plan.end) })} · ${getTimeZone()}</p>
        ${plan.exercise && html`<p><b>${t("simulation.long")}</b></p>`}
      </div>
      ${accepted && html`<div class="plan-authors">
        <p>${t("plan.accepted_by", { by: accepted.accepted_by, time: formatDayTime(accepted.accepted_at) })}</p>
        ${(accepted.updated_at !== accepted.accepted_at || accepted.updated_by !== accepted.accepted_by) &&
        html`<p>${t("plan.updated_by", { by: accepted.updated_by, time: formatDayTime(accepted.updated_at) })}</p>`}
        <p>${t("plan.reference", accepted)}</p>
      </div>`}
    </header>
    <${PlanTotals} totals=${totals} />
    ${materials.length > 1 && html`<p class="plan-materials">${joinParts(...materials)}</p>`}
    ${accepted?.note && html`<p class="notice">${accepted.note}</p>`}
    <${PlanCaveats} plan=${plan} roads=${new Set(items.map((item) => item.road))} />
    ${ACTIONS.map(renderSection)}
  </article>`;
}

function PlanItem({ item, accepted, onEdit }) {
  const runs = accepted?.runs.filter((run) => run.item_number === item.number) ?? [];
  const facts = joinParts(
    t(`run.direction.${item.direction}`),
    formatLength(item.end_km - item.start_km),
    item.passes.length > 0 && t("plan.width", { width: item.width_m }),
    item.probability != null && t("plan.probability", { probability: formatPercent(item.probability) }),
  );
  const name = describeStretch(item);
  return html`<li class="plan-item">
    <div class="plan-stretch">
      <h3><span class="plan-number">${item.number}</span>${name} ${item.is_edited && html`<span class="tag">${t("plan.edited")}</span>`}</h3>
      <p>${facts}</p>
    </div>
    <div class="plan-work">
      ${item.reason !== "hazard" && html`<p class="plan-reason">${t(`plan.reason.${item.reason}`)}</p>`}
      ${item.passes.map((planned, index) => html`<${PlanPass} planned=${planned} number=${item.passes.length > 1 && index + 1} isOpen=${runs.length === 0} />`)}
      ${item.forecast_ends_at && html`<p class="plan-short">${t("plan.forecast_ends", { time: formatDayTime(item.forecast_ends_at) })}</p>`}
      ${runs.map((run) => html`<p class="plan-run"><${Icon} name="check" />${describeRun(run)}</p>`)}
      ${item.passes.length > 0 && runs.length === 0 && html`<p class="plan-actual">${t("plan.actual")}</p>`}
    </div>
    <div class="toolbar">
      <button aria-label=${`${t("plan.edit")} ${name}`} onClick=${() => onEdit(item)}>${t("plan.edit")}</button>
      ${accepted && item.action !== "none" &&
      html`<button aria-label=${`${t("plan.record")} ${name}`} onClick=${() => recordRun(accepted, item, runs)}><${Icon} name="truck" />${t("plan.record")}</button>`}
    </div>
  </li>`;
}

function PlanPass({ planned, number, isOpen }) {
  const count = planned.application_count > 1 ? `${planned.application_count} × ` : "";
  const work = [planned.plough && t("plan.plough"), planned.material && `${describeMaterial(planned.material)} ${count}${planned.rate_g_m2} g/m²`];
  const isDue = isOpen && Date.parse(planned.leave_by) <= state.now;
  const reason = joinParts(
    t("plan.hazard_from", { hazard: t(`plan.hazard.${planned.hazard}`), time: formatDayTime(planned.due_at) }),
    planned.surface_temp_c != null && t("plan.surface", { temp: formatNumber(planned.surface_temp_c) }),
    planned.remaining_g_m2 >= 0.5 && t("plan.remaining", { amount: formatNumber(planned.remaining_g_m2, 0) }),
  );
  return html`<div class="plan-pass">
    <p class=${isDue ? "overdue" : ""}>
      <small>${joinParts(number && t("plan.pass", { number }), t("plan.leave_by"))}</small><b>${formatDayTime(planned.leave_by)}</b>
    </p>
    <p><small>${t("plan.window")}</small><b>${[...new Set([planned.start_from, planned.start_by].map(formatTime))].join("–")}</b></p>
    <p>
      <small>${planned.material ? joinParts(formatTonnes(planned.tonnes), t("plan.loads", { count: planned.load_count })) : " "}</small>
      <b>${work.filter(Boolean).join(" + ")}</b>
    </p>
    <p class="plan-why">${reason} ${planned.notes.map((note) => html`<span class="tag">${t(`plan.note.${note}`)}</span> `)}</p>
  </div>`;
}

function describeRun(run) {
  return joinParts(
    t("plan.recorded", { time: formatDayTime(run.start) }),
    run.from_km != null && `${formatKilometre(run.from_km)}–${formatKilometre(run.to_km)}`,
    t(`run.direction.${run.direction}`),
    describeMaterial(run.material),
    run.rate_g_m2 != null && `${run.rate_g_m2} g/m²`,
    run.tonnes != null && formatTonnes(run.tonnes),
    run.vehicle,
  );
}

/** Offer the values of the pass whose start is nearest to the present. */
function recordRun(accepted, item, runs) {
  const getDistance = (planned) => Math.abs(Date.parse(planned.start_by) - state.now);
  const planned = runs.length ? item.passes.toSorted((a, b) => getDistance(a) - getDistance(b))[0] : item.passes[0];
  openSaltingDialog(item.road, {
    from_km: formatKilometre(item.start_km),
    to_km: formatKilometre(item.end_km),
    direction: item.direction,
    material: planned?.material,
    rate_g_m2: planned?.rate_g_m2,
    vehicle: runs.at(-1)?.vehicle,
    plan_id: `${accepted.id}/${item.number}`,
  });
}
