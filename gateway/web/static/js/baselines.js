// The predictions of the baseline methods that are assigned to a station. They never affect its level.

import { Card } from "./components.js";
import { formatNumber, formatPercent, formatTemperature, formatTime, t } from "./i18n.js";
import { html } from "./state.js";

const DISPLAYED_LEADS_MIN = [0, 60, 180, 360];
const MAX_SCORE_LEAD_MIN = 180;

export function BaselineCard({ baselines }) {
  return html`<${Card} className="baselines" title=${t("baselines.title")}>
    ${baselines.map(
      (baseline) => html`<h3>${t(`method.${baseline.method}`)}</h3>
        <dl class="properties">${buildRows(baseline).map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`,
    )}
    <p class="hint">${t("baselines.hint")}</p>
  <//>`;
}

/** Return [label, value] pairs: the predictions, then one error beside that of the main forecast. */
function buildRows({ trained, note, steps, minutes_to_ice: minutes, scores }) {
  if (!trained) return [[note || t("baselines.training")]];
  const rows = steps.filter((step) => DISPLAYED_LEADS_MIN.includes(step.lead_min)).map(buildStepRow);
  if (minutes != null) rows.push([t("baselines.minutes"), t("unit.minutes", { minutes })]);
  if (!rows.length) rows.push([t("no_data.never")]);
  const score = scores.findLast((candidate) => candidate.main_error != null && candidate.lead_min <= MAX_SCORE_LEAD_MIN);
  if (score) rows.push([t(`measure.${score.measure}`, score), `${formatNumber(score.error, 2)} / ${formatNumber(score.main_error, 2)}`]);
  return rows;
}

function buildStepRow({ at, ice, surface_temp_c: surfaceTempC }) {
  if (ice == null) return [`${t("col.surface")} ${formatTime(at)}`, formatTemperature(surfaceTempC)];
  return [`${t("col.ice")} ${formatTime(at)}`, formatPercent(ice)];
}
