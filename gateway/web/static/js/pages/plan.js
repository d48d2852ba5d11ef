// The treatment plan: a list of the depots, and one depot's sheet. The query has `depot`, `hours` and `view`.

import { useApiQuery } from "../api.js";
import { Icon, Placeholder, StaleNotice } from "../components.js";
import { formatDateTime, t } from "../i18n.js";
import { discardDraft, getDraft, openAcceptDialog, openEditDialog, openKeepDialog } from "../plan/actions.js";
import { PlanCaveats, PlanConflicts, PlanSheet, PlanStatus, PlanTotals, getDepotName } from "../plan/sheet.js";
import { buildUrl, updateQuery } from "../router.js";
import { MINUTE_MS, html, state } from "../state.js";

const PERIOD_HOURS = [12, 24, 36, 48];
const REQUEST_TIMEOUT_MS = 30_000;
const REFRESH_INTERVAL_MS = 15_000; // by the browser's clock; another officer's write changes nothing in /live

export function PlanPage({ query }) {
  const hours = PERIOD_HOURS.find((value) => value === Number(query.get("hours"))) ?? null;
  const version = [Math.floor(state.now / (5 * MINUTE_MS)), Math.floor(Date.now() / REFRESH_INTERVAL_MS), state.live.trouble].join();
  const options = { timeoutMs: REQUEST_TIMEOUT_MS };
  const summary = useApiQuery("plan", { hours, summary: true }, version, options);
  const hasOneDepot = summary.data?.depots.length === 1;
  const depot = query.get("depot") ?? (hasOneDepot ? summary.data.depots[0].depot : null);
  const details = useApiQuery(depot && "plan", { depot, hours }, version, options);
  const result = depot ? details : summary;
  const backLink = depot && (!hasOneDepot || details.error) &&
    html`<a class="button flat" href=${buildUrl("plan", { hours })}><${Icon} name="back" />${t("plan.all_depots")}</a>`;
  return html`<main class="plan">
    <${StaleNotice} result=${result} />
    ${!result.data
      ? html`<div>${backLink}</div><${Placeholder} error=${result.error} />`
      : depot
        ? html`<${DepotPlan} plan=${result.data} hours=${hours} view=${query.get("view")} backLink=${backLink} />`
        : html`<${DepotList} plan=${result.data} hours=${hours} />`}
  </main>`;
}

function PeriodSelect({ hours }) {
  return html`<select aria-label=${t("plan.length")} value=${hours ?? ""} onChange=${(event) => updateQuery({ hours: event.target.value })}>
    <option value="">${t("plan.to_morning")}</option>
    ${PERIOD_HOURS.map((value) => html`<option value=${value}>${t("unit.hours", { hours: value })}</option>`)}
  </select>`;
}

function DepotList({ plan, hours }) {
  const getUrgency = ({ accepted, totals }) => (accepted?.invalidated_at ? 0 : accepted ? 2 : totals.treat_km ? 1 : 3);
  const renderDepot = ({ depot, accepted, totals }) => html`<li key=${depot} class="card">
    <header>
      <h2><a href=${buildUrl("plan", { depot, hours })}>${getDepotName(depot)}</a></h2>
      <${PlanStatus} accepted=${accepted} />
    </header>
    <${PlanTotals} totals=${accepted?.totals ?? totals} />
  </li>`;
  return html`<div class="plan-bar">
      <div><h1>${t("plan.title")}</h1><p>${t("plan.period", { start: formatDateTime(plan.as_of), end: formatDateTime(plan.end) })}</p></div>
      <div class="toolbar"><${PeriodSelect} hours=${hours} /></div>
    </div>
    ${plan.depots.length === 0 && html`<p class="empty">${t("plan.empty")}</p>`}
    <ul class="plan-depots">${plan.depots.toSorted((a, b) => getUrgency(a) - getUrgency(b)).map(renderDepot)}</ul>
    <${PlanCaveats} plan=${plan} />`;
}

function DepotPlan({ plan, hours, view, backLink }) {
  const [depot] = plan.depots;
  const accepted = view === "proposal" ? null : depot.accepted;
  const draft = accepted ? null : getDraft(depot.depot);
  const context = { depot, hours, materials: plan.materials, accepted };
  const renderView = (name) => html`<button aria-pressed=${(name === "accepted") === Boolean(accepted)}
    onClick=${() => updateQuery({ view: name === "proposal" ? name : null }, { push: true })}>${t(`plan.view.${name}`)}</button>`;
  return html`<div class="plan-bar plan-controls">
      ${backLink}
      ${depot.accepted && html`<div class="plan-views">${["accepted", "proposal"].map(renderView)}</div>`}
      <div class="toolbar">
        ${!accepted && !draft && html`<${PeriodSelect} hours=${hours} />`}
        ${draft && html`<button onClick=${() => discardDraft(depot.depot)}>${t("plan.discard")}</button>`}
        <button onClick=${() => print()}><${Icon} name="print" />${t("plan.print")}</button>
        ${!accepted && html`<button class="primary" onClick=${() => openAcceptDialog(context)}><${Icon} name="check" />${t("plan.accept")}</button>`}
      </div>
    </div>
    ${depot.accepted?.invalidated_at && html`<${PlanConflicts} accepted=${depot.accepted}>
      ${accepted && html`<div class="toolbar">
        <button onClick=${() => openKeepDialog(accepted)}>${t("plan.keep")}</button>
        <button class="primary" onClick=${() => updateQuery({ view: "proposal" }, { push: true })}>${t("plan.see_proposal")}</button>
      </div>`}
    <//>`}
    <${PlanSheet} plan=${plan} content=${accepted ?? draft?.preview ?? depot} accepted=${accepted} isDraft=${Boolean(draft)}
      onEdit=${(item) => openEditDialog(context, item)} />`;
}
