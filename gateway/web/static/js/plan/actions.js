// The dialogs that accept, edit and keep a plan.
// The first edit of a proposal freezes it as a draft, which lasts as long as the tab, so that the officer accepts what was shown.

import { postJson } from "../api.js";
import { OfficerDialog, SelectField, openDialog } from "../dialogs.js";
import { formatInputTime, formatKilometre, formatNumber, parseInputTime, t } from "../i18n.js";
import { Field, FormDialog } from "../modal.js";
import { updateQuery } from "../router.js";
import { HOUR_MS, html, state, updateState, useState } from "../state.js";
import { describeMaterial, describeStretch, getDepotName } from "./sheet.js";

const ACTIONS = ["treat", "patrol", "none"];
const DEFAULT_START_DELAY_MS = 2 * HOUR_MS;
const drafts = JSON.parse(sessionStorage.planDrafts ?? "{}"); // by "depot/NAME": { request, preview }

export const openAcceptDialog = (context) => openDialog(AcceptDialog, context);
export const openEditDialog = (context, item) => openDialog(EditDialog, { ...context, item });
export const openKeepDialog = (accepted) => openDialog(KeepDialog, { accepted });
export const discardDraft = (depot) => saveDraft(depot, undefined);

export function getDraft(depot) {
  const draft = drafts[`depot/${depot}`];
  return draft && Date.parse(draft.preview.end) > state.now ? draft : null;
}

function saveDraft(depot, draft) {
  drafts[`depot/${depot}`] = draft;
  sessionStorage.planDrafts = JSON.stringify(drafts);
  updateState();
}

function buildAcceptance({ depot, hours }) {
  return { depot: depot.depot, items: depot.items, hours, edits: [], ...getDraft(depot.depot)?.request, expected_revision: depot.revision };
}

/** Post a write. After a conflict the page shows the plan as it now is. */
async function postWrite(path, body) {
  try {
    return await (await postJson(path, body)).json();
  } catch (error) {
    if (error.status === 409) updateState({ mutationCount: state.mutationCount + 1 });
    throw error;
  }
}

function AcceptDialog(context) {
  const { depot, accepted, totals: proposedTotals } = context.depot;
  const totals = getDraft(depot)?.preview.totals ?? proposedTotals;
  const acceptPlan = async ({ by, plan_note: note }) => {
    await postWrite("plan/accept", { ...buildAcceptance(context), by, note });
    discardDraft(depot);
    updateQuery({ view: null });
  };
  return html`<${OfficerDialog} titleKey="plan.accept" onSubmit=${acceptPlan}>
    <p>${t("plan.accept.summary", { depot: getDepotName(depot), km: formatNumber(totals.treat_km), tonnes: formatNumber(totals.tonnes) })}</p>
    ${accepted && html`<p class="notice">${t("plan.accept.replaces")} ${t("plan.reference", accepted)}</p>`}
    <${Field} name="plan_note" maxlength="500" />
  <//>`;
}

function KeepDialog({ accepted }) {
  const keepPlan = ({ by, plan_note: note }) => postWrite("plan/edit", { depot: accepted.depot, expected_revision: accepted.revision, by, note });
  return html`<${OfficerDialog} titleKey="plan.keep" onSubmit=${keepPlan}>
    <p>${t("plan.keep.hint")}</p>
    <${Field} name="plan_note" maxlength="500" defaultValue=${accepted.note} />
  <//>`;
}

function EditDialog({ item, ...context }) {
  const { accepted, materials } = context;
  const [action, setAction] = useState(item.action);
  const [passNumber, setPassNumber] = useState(1);
  const planned = item.passes[passNumber - 1];
  const editItem = async (form) => {
    const edit = { item_number: item.number, action, start_km: form.from_km, end_km: form.to_km };
    if (action === "treat") Object.assign(edit, { pass_number: passNumber }, parsePassFields(form));
    if (accepted) {
      await postWrite("plan/edit", { depot: accepted.depot, expected_revision: accepted.revision, edits: [edit], by: form.by });
    } else {
      const acceptance = buildAcceptance(context);
      const request = { ...acceptance, edits: [...acceptance.edits, edit] };
      saveDraft(request.depot, { request, preview: await postWrite("plan/accept", { ...request, dry_run: true }) });
    }
  };
  const describePass = (number) => (number > item.passes.length ? t("plan.edit.new_pass") : t("plan.pass", { number }));
  const passNumbers = Array.from({ length: item.passes.length + 1 }, (_, index) => index + 1);
  return html`<${accepted ? OfficerDialog : FormDialog} titleKey="plan.edit.title" onSubmit=${editItem} onClose=${() => updateState({ dialog: null })}>
    <p><b>${describeStretch(item)}</b></p>
    <div class="plan-fields">
      <${Field} name="from_km" required maxlength="20" defaultValue=${formatKilometre(item.start_km)} />
      <${Field} name="to_km" required maxlength="20" defaultValue=${formatKilometre(item.end_km)} />
      <${SelectField} name="plan_action" options=${[...new Set([...ACTIONS, item.action])]} initialValue=${item.action}
        describeOption=${(name) => t(`plan.action.${name}`)} onChange=${(event) => setAction(event.target.value)} />
      ${action === "treat" && item.passes.length > 0 &&
      html`<${SelectField} name="plan_pass" options=${passNumbers} describeOption=${describePass} onChange=${(event) => setPassNumber(Number(event.target.value))} />`}
    </div>
    ${action === "treat" && html`<${PassFields} key=${passNumber} planned=${planned} template=${planned ?? item.passes.at(-1)} materials=${materials} />`}
    <p class="hint">${t("plan.edit.hint")}</p>
  <//>`;
}

/** `planned` is undefined for a new pass, which starts from the values of `template`. */
function PassFields({ planned, template, materials }) {
  const [startBy] = useState(() => planned?.start_by ?? Math.max(state.now, Date.parse(template?.start_by) || 0) + DEFAULT_START_DELAY_MS);
  return html`<div class="plan-fields">
    <${SelectField} name="material" options=${materials} initialValue=${template?.material} describeOption=${describeMaterial} />
    <${Field} name="rate_g_m2" type="number" required min="0" max="500" step="any" defaultValue=${template?.rate_g_m2} />
    <div class="wide"><${Field} name="start_by" type="datetime-local" required defaultValue=${formatInputTime(startBy)} /></div>
    <${Field} name="application_count" type="number" required min="1" max="4" defaultValue=${template?.application_count ?? 1} />
    <div class="plan-checks">
      <label><input type="checkbox" name="plough" defaultChecked=${template?.plough} />${t("plan.plough")}</label>
      ${planned && html`<label><input type="checkbox" name="remove_pass" />${t("field.remove_pass")}</label>`}
    </div>
  </div>`;
}

function parsePassFields(form) {
  if (form.remove_pass) return { remove_pass: true };
  return {
    material: form.material,
    rate_g_m2: Number(form.rate_g_m2),
    application_count: Number(form.application_count),
    plough: Boolean(form.plough),
    start_by: parseInputTime(form.start_by),
  };
}
