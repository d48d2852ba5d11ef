// The panel of open alerts and active salting runs.

import { AlertNotices, AlertStations, AlertStretches, RunSummary, describeAlert, describeAlertStatus } from "./alerts/descriptions.js";
import { Card, Icon } from "./components.js";
import { openAcknowledgeDialog, openPastRunsDialog, openSaltingDialog, openWithdrawDialog } from "./dialogs.js";
import { formatDuration, formatShortTime, t } from "./i18n.js";
import { LevelSymbol } from "./levels.js";
import { html, state } from "./state.js";

export * from "./alerts/descriptions.js";

const MAX_CARD_STRETCHES = 4;
const MAX_CARD_STATIONS = 4;

export const getUnacknowledgedAlerts = () => state.live?.alerts.filter((alert) => alert.status === "open") ?? [];

export function AlertPanel() {
  const { alerts, runs } = state.live;
  const count = getUnacknowledgedAlerts().length;
  const title = html`${t("alerts.title")} ${count > 0 && html`<span class="count">${t("alerts.unacknowledged", { count })}</span>`}`;
  const toolbar = html`<button class="flat" disabled=${!state.stations.length} onClick=${() => openSaltingDialog()}>
    <${Icon} name="truck" />${t("salt.log")}
  </button>
  <button class="flat past-runs" title=${t("salt.past")} aria-label=${t("salt.past")} onClick=${openPastRunsDialog}>
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4.5l3 1.5" /></svg>
  </button>`;
  return html`<${Card} className="alerts" title=${title} toolbar=${toolbar}>
    <div class="scroll">
      ${alerts.map((alert) => html`<${AlertItem} key=${alert.id} alert=${alert} />`)}
      ${!alerts.length && html`<p class="empty">${t("alerts.none")}</p>`}
      ${runs.length > 0 && html`<h3>${t("salt.active")}</h3>`}
      ${runs.map((run) => html`<${SaltingRunItem} key=${run.id} run=${run} />`)}
    </div>
  <//>`;
}

function AlertItem({ alert }) {
  const { status, present_level: level } = alert;
  const remainingMs = Date.parse(alert.salt_by) - state.now;
  return html`<article class="alert ${level} ${status}">
    <header>
      <${LevelSymbol} level=${level} />
      <h4>${alert.road}</h4>
      <small>${t("alert.raised", { time: formatShortTime(alert.raised_at) })}</small>
    </header>
    <p>${describeAlert(alert)}</p>
    ${alert.cause && !alert.rule && html`<p class="cause">${t(`cause.${alert.cause}`)}</p>`}
    <${AlertStretches} alert=${alert} maxCount=${MAX_CARD_STRETCHES} />
    <${AlertStations} alert=${alert} maxCount=${MAX_CARD_STATIONS} />
    <${AlertNotices} alert=${alert} />
    <p class="advice">
      <b>${alert.text[state.language].instruction}</b>
      ${remainingMs > 0 && html`<small>${t("alert.remaining", { time: formatDuration(remainingMs) })}</small>`}
    </p>
    <footer>
      ${status === "open"
        ? html`<button class="primary" onClick=${() => openAcknowledgeDialog(alert)}>${t("alert.acknowledge")}</button>`
        : html`<span class="alert-status"><${Icon} name="check" />${describeAlertStatus(alert)}</span>`}
      ${alert.kind === "ice" && status !== "salted" &&
      html`<button onClick=${() => openSaltingDialog(alert.road)}>${t("salt.log")}</button>`}
    </footer>
  </article>`;
}

function SaltingRunItem({ run }) {
  return html`<div class="salting-run">
    <${Icon} name="truck" />
    <${RunSummary} run=${run} />
    <button class="flat" onClick=${() => openWithdrawDialog(run)}>${t("salt.withdraw")}</button>
  </div>`;
}
