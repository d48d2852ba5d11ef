// The dialogs for alerts and salting runs. Each write carries the officer's name, unless the user is authenticated.

import { AlertNotices, AlertStretches, RunSummary } from "./alerts/descriptions.js";
import { postJson, useApiQuery } from "./api.js";
import { Placeholder } from "./components.js";
import { formatInputTime, parseInputTime, t } from "./i18n.js";
import { Field, FormDialog, Modal } from "./modal.js";
import { refreshState } from "./polling.js";
import { HOUR_MS, html, savePreferences, state, updateState, useRef, useState } from "./state.js";

const MATERIALS = ["prewetted_salt", "dry_salt", "brine", "salt_abrasive", "other"];
const DIRECTIONS = ["both", "increasing", "decreasing"];
const PAST_RUN_DAYS = [2, 7, 30, 300];
const MAX_PAST_RUNS = 200;
const MAX_DIALOG_STRETCHES = 8;

const parseOptionalNumber = (text) => (text === "" ? null : Number(text));
const closeDialog = () => updateState({ dialog: null });
export const openDialog = (component, properties) => updateState({ dialog: { component, properties } });

export const openAcknowledgeDialog = (alert) => openDialog(AcknowledgeDialog, { initialAlert: alert });
export const openWithdrawDialog = (run) => openDialog(WithdrawDialog, { run });
export const openResponseTimeDialog = (summary) => openDialog(ResponseTimeDialog, summary);
export const openPastRunsDialog = () => openDialog(PastRunsDialog, {});

/**
 * Without `road`, the dialog offers every road.
 * `defaults` may have from_km, to_km, direction, material, rate_g_m2, tonnes, vehicle and plan_id.
 */
export function openSaltingDialog(road, defaults = {}) {
  openDialog(SaltingDialog, { road, defaults });
}

export function Dialogs() {
  return state.dialog && html`<${state.dialog.component} ...${state.dialog.properties} />`;
}

/** A form that also asks for the officer's name. `onSubmit` may return the next dialog, as `[component, properties]`. */
export function OfficerDialog({ titleKey, onSubmit, children }) {
  const nextDialog = useRef();
  const handleSubmit = async (form) => {
    if (form.by) savePreferences({ officer: form.by.trim() });
    nextDialog.current = await onSubmit(form);
  };
  const handleClose = () => (Array.isArray(nextDialog.current) ? openDialog(...nextDialog.current) : closeDialog());
  return html`<${FormDialog} titleKey=${titleKey} onSubmit=${handleSubmit} onClose=${handleClose}>
    ${children}
    ${!state.user?.name && html`<${Field} name="by" required maxlength="80" defaultValue=${state.officer} autofocus=${!state.officer} />`}
  <//>`;
}

/** It shows the alert as it is now, and acknowledges exactly what it shows. */
function AcknowledgeDialog({ initialAlert }) {
  const alert = state.live.alerts.find(({ road, kind }) => road === initialAlert.road && kind === initialAlert.kind);
  if (!alert) return html`<${NoticeDialog} titleKey="alert.acknowledge" text=${t("alert.closed_meanwhile")} />`;
  const { headline, instruction } = alert.text[state.language];
  const acknowledgeAlert = async ({ by }) => {
    try {
      await postJson(`alerts/${alert.id}/acknowledge`, { by, asked_at: alert.asked_at });
    } catch (error) {
      if (error.status === 404 || error.status === 409) await refreshState();
      throw error;
    }
  };
  return html`<${OfficerDialog} titleKey="alert.acknowledge" onSubmit=${acknowledgeAlert}>
    ${alert.asked_at !== initialAlert.asked_at && html`<p class="notice" role="alert">${t("alert.changed_meanwhile")}</p>`}
    <p><b>${headline}</b><br />${instruction}</p>
    <${AlertStretches} alert=${alert} maxCount=${MAX_DIALOG_STRETCHES} />
    <${AlertNotices} alert=${alert} />
  <//>`;
}

function SaltingDialog({ road, defaults }) {
  const [defaultStart] = useState(() => formatInputTime(state.now));
  // One id for the dialog's life, so that a retry after a lost response logs nothing more.
  const [requestId] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const [material, setMaterial] = useState(defaults.material ?? "");
  const { data: roads } = useApiQuery(road ? null : "saltings/roads", {});
  const logRun = async ({ other_material: otherMaterial, ...form }) => {
    const response = await postJson("saltings", {
      ...form,
      start: form.start === defaultStart ? null : parseInputTime(form.start),
      hours: Number(form.hours),
      from_km: form.from_km.trim() || null,
      to_km: form.to_km.trim() || null,
      material: otherMaterial ?? form.material,
      rate_g_m2: parseOptionalNumber(form.rate_g_m2),
      tonnes: parseOptionalNumber(form.tonnes),
      plan_id: defaults.plan_id ?? "",
      request_id: requestId,
    });
    const run = await response.json();
    return run.status !== "active" && [NoticeDialog, { titleKey: "salt.log", text: t(`salt.logged.${run.status}`) }];
  };
  const materials = [...new Set(["", defaults.material ?? "", ...MATERIALS])];
  const describeMaterialOption = (name) => (MATERIALS.includes(name) ? t(`run.material.${name}`) : name);
  return html`<${OfficerDialog} titleKey="salt.log" onSubmit=${logRun}>
    <${SelectField} name="road" required options=${road ? [road] : ["", ...(roads ?? [])]} />
    <div class="field-grid">
      <${Field} name="from_km" maxlength="20" defaultValue=${defaults.from_km} placeholder=${t("field.whole_road")} />
      <${Field} name="to_km" maxlength="20" defaultValue=${defaults.to_km} placeholder=${t("field.whole_road")} />
      <${SelectField} name="direction" options=${DIRECTIONS} initialValue=${defaults.direction} describeOption=${(name) => t(`run.direction.${name}`)} />
      <${Field} name="vehicle" maxlength="80" defaultValue=${defaults.vehicle} />
    </div>
    <div class="run-times">
      <${Field} name="start" type="datetime-local" required defaultValue=${defaultStart} />
      <${Field} name="hours" type="number" required min="0.5" max="12" step="any" defaultValue=${state.live.salt_hours} />
    </div>
    <div class="run-amounts">
      <${SelectField} name="material" options=${materials} initialValue=${defaults.material} describeOption=${describeMaterialOption}
        onChange=${(event) => setMaterial(event.target.value)} />
      <${Field} name="rate_g_m2" type="number" min="0" max="1000" step="any" defaultValue=${defaults.rate_g_m2} />
      <${Field} name="tonnes" type="number" min="0" max="10000" step="any" defaultValue=${defaults.tonnes} />
    </div>
    ${material === "other" && html`<${Field} key="other" name="other_material" required maxlength="40" />`}
    <${Field} name="note" maxlength="500" />
    <p class="hint">${t("run.hint")}</p>
  <//>`;
}

export function SelectField({ name, options, initialValue, describeOption = (option) => option, ...attributes }) {
  return html`<label>${t(`field.${name}`)}
    <select name=${name} ...${attributes}>
      ${options.map((option) => html`<option key=${option} value=${option} defaultSelected=${option === initialValue}>${describeOption(option)}</option>`)}
    </select>
  </label>`;
}

function WithdrawDialog({ run }) {
  return html`<${OfficerDialog} titleKey="salt.withdraw" onSubmit=${(form) => postJson(`saltings/${run.id}/withdraw`, form)}>
    <${RunSummary} run=${run} />
    <p class="hint">${t("salt.withdraw.hint", { road: run.road })}</p>
  <//>`;
}

function ResponseTimeDialog({ road, response_min: minutes }) {
  const setResponseTime = (form) => postJson("roads/response", { ...form, road, minutes: Number(form.minutes) });
  return html`<${OfficerDialog} titleKey="response.set" onSubmit=${setResponseTime}>
    <p>${t("response.hint", { road })}</p>
    <${Field} name="minutes" type="number" required min="0" max="300" defaultValue=${minutes} />
  <//>`;
}

function PastRunsDialog() {
  const [{ days, openedAt }, setPeriod] = useState({ days: PAST_RUN_DAYS[0], openedAt: state.now });
  const start = new Date(openedAt - days * 24 * HOUR_MS).toISOString();
  const { data: runs, error } = useApiQuery("saltings", { start, limit: MAX_PAST_RUNS });
  const renderRun = (run) => html`<li key=${run.id} class="salting-run">
    <${RunSummary} run=${run} />
    ${run.status !== "withdrawn" && html`<button type="button" class="flat" onClick=${() => openWithdrawDialog(run)}>${t("salt.withdraw")}</button>`}
  </li>`;
  return html`<${Modal} title=${t("salt.past")} className="past-runs" onClose=${closeDialog}>
    <form method="dialog">
      <h2>${t("salt.past")}</h2>
      <${SelectField} name="run_period" options=${PAST_RUN_DAYS} describeOption=${(count) => t("salt.last_days", { count })}
        onChange=${(event) => setPeriod({ days: Number(event.target.value), openedAt })} />
      ${runs ? html`<ul>${runs.toReversed().map(renderRun)}</ul>` : html`<${Placeholder} error=${error} />`}
      ${runs?.length === 0 && html`<p class="empty">${t("salt.none")}</p>`}
      ${runs?.length === MAX_PAST_RUNS && html`<p class="hint">${t("salt.truncated", { count: MAX_PAST_RUNS })}</p>`}
      <footer><button>${t("run.close")}</button></footer>
    </form>
  <//>`;
}

function NoticeDialog({ titleKey, text }) {
  return html`<${Modal} title=${t(titleKey)} onClose=${closeDialog}>
    <form method="dialog">
      <h2>${t(titleKey)}</h2>
      <p role="status">${text}</p>
      <footer><button class="primary">${t("run.close")}</button></footer>
    </form>
  <//>`;
}
