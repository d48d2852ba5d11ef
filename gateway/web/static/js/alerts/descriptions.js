// Alerts and salting runs in words, for cards, dialogs, the handover sheet and the journal.

import { StationLink, getStationUrl } from "../components.js";
import { describeRule, formatShortTime, formatTime, hasTranslation, t } from "../i18n.js";
import { LevelSymbol } from "../levels.js";
import { html, state } from "../state.js";

const LEVELS_BY_STAGE = { observed: "RED", imminent: "RED", early: "ORANGE", blind: "UNKNOWN", none: "CLEAR" }; // worst first

/** Describe an alert's present state, without its kilometres. */
export function describeAlert({ present_stage: stage, rule, likely_at: likelyAt }) {
  if (stage === "none") return t("alert.eased");
  if (rule && stage !== "observed") return describeRule(rule);
  const isUpcoming = stage !== "observed" && Date.parse(likelyAt) > state.now;
  return isUpcoming ? t("alert.likely_from", { time: formatTime(likelyAt) }) : t(`stage.${stage}`);
}

/** Describe an alert's worst stretches on one line. */
export const describeAlertLocation = (alert) => alert.location[state.language];

export function describeAlertStatus(alert) {
  if (alert.status !== "acknowledged") return t(alert.status === "open" ? "alert.unacknowledged" : "status.salted");
  return t("alert.acknowledged", { by: alert.acknowledged_by, time: formatShortTime(alert.acknowledged_at) });
}

/** Describe a run's stretch, times and load on one line. */
export const describeSaltingRun = (run) => [run.location[state.language], describeRunTimes(run), describeRunLoad(run)].filter(Boolean).join(" · ");

function describeRunTimes(run) {
  const end = run.withdrawn_at ?? run.cut_short_at ?? run.quiet_until;
  const values = { start: formatShortTime(run.start), end: formatShortTime(end), by: run.by };
  return t(run.status === "active" ? "salt.run" : `salt.run.${run.status}`, values);
}

function describeRunLoad({ material, rate_g_m2: rate, tonnes, vehicle }) {
  const materialName = hasTranslation(`run.material.${material}`) ? t(`run.material.${material}`) : material;
  return [materialName, rate != null && `${rate} g/m²`, tonnes != null && `${tonnes} t`, vehicle].filter(Boolean).join(t("comma"));
}

export function RunSummary({ run }) {
  return html`<p class="run-summary ${run.status}">
    <span><b>${run.road}</b> ${run.location[state.language]}</span>
    ${[describeRunTimes(run), describeRunLoad(run), run.note].map((text) => text && html`<small>${text}</small>`)}
  </p>`;
}

/** An alert's stretches, worst first. A station links to its forecast at the time `at`, by default the present one. */
export function AlertStretches({ alert, maxCount, at }) {
  const renderStretch = ({ station_id: stationId, level, quiet_until: quietUntil, position, condition }) => html`<li class=${quietUntil ? "salted" : ""}>
    <${LevelSymbol} level=${level} />
    ${stationId ? html`<a href=${getStationUrl(stationId, at)}>${position[state.language]}</a>` : html`<span>${position[state.language]}</span>`}
    <small>${condition[state.language]}</small>
  </li>`;
  const { stretches } = alert;
  const others = stretches.slice(maxCount);
  return html`<ul class="stretches">${stretches.slice(0, maxCount).map(renderStretch)}</ul>
    ${others.length > 0 &&
    html`<details class="stretches"><summary>${t("more", { count: others.length })}</summary><ul>${others.map(renderStretch)}</ul></details>`}`;
}

/** The stations that lie within an alert's ranges of kilometres, worst first, each with its stage. */
export function AlertStations({ alert: { stations, stretches }, maxCount }) {
  const getRank = (station) => Object.keys(LEVELS_BY_STAGE).indexOf(station.stage);
  const listedIds = new Set(stretches.map((stretch) => stretch.station_id));
  const others = stations.filter((station) => !listedIds.has(station.id)).sort((a, b) => getRank(a) - getRank(b));
  const renderStation = (station) => html`<span title=${station.stage && t(`stretch.${station.stage}`)}>
    ${station.stage && html`<${LevelSymbol} level=${LEVELS_BY_STAGE[station.stage]} />`}<${StationLink} station=${station} />
  </span>`;
  return others.length > 0 && html`<p class="alert-stations">
    ${others.slice(0, maxCount).map(renderStation)}${others.length > maxCount && html`<span>${t("more", { count: others.length - maxCount })}</span>`}
  </p>`;
}

export function AlertNotices({ alert: { resume_reason: reason, fallback } }) {
  const notices = [reason && t(`alert.run_${reason}`), fallback && t("alert.fallback")].filter(Boolean);
  return notices.length > 0 && html`<p class="alert-notice">${notices.join(t("space"))}</p>`;
}
