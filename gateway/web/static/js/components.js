// Components that several pages use.

import { downloadFile } from "./api.js";
import { describeError } from "./errors.js";
import { formatDuration, formatPercent, formatShortTime, getDisplayName, t } from "./i18n.js";
import { LevelSymbol } from "./levels.js";
import { buildUrl } from "./router.js";
import { html, state } from "./state.js";

export { describeError };
export { LeadTimeSlider } from "./slider.js";

const ICON_PATHS = {
  search: "M11 18a7 7 0 1 0 0-14 7 7 0 0 0 0 14Zm9 2-4-4",
  download: "M12 4v11m-5-4 5 5 5-5M5 20h14",
  print: "M7 9V4h10v5M7 17H4V9h16v8h-3M7 14h10v6H7Z",
  theme: "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5Z",
  sound_on: "M6 16v-5a6 6 0 0 1 12 0v5l2 2H4Zm4 5h4",
  sound_off: "M6 16v-5a6 6 0 0 1 12 0v5l2 2H4Zm4 5h4M3 3l18 18",
  check: "m5 12 5 5 9-10",
  truck: "M2 7h12v9H2Zm12 3h4l3 3v3h-7M7 19.5a2 2 0 1 0 0-.1m10 .1a2 2 0 1 0 0-.1",
  fit: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
  back: "m14 6-6 6 6 6",
  user: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8Zm-7 8a7 5 0 0 1 14 0",
  more: "M4 7h16M4 12h16M4 17h16",
  overview: "m3 6 6-2 6 2 6-2v14l-6 2-6-2-6 2Zm6-2v14m6-12v14",
  roads: "M8 4 4 20M16 4l4 16M12 5v2m0 4v2m0 4v2",
  plan: "M4 6h16v14H4Zm0 5h16M8 3v5m8-5v5",
  handover: "M9 5H6v16h12V5h-3M9 3h6v4H9Zm0 9h6m-6 4h6",
  journal: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18Zm0-14v5l3 3",
  report: "M4 20h16M7 16v-5m5 5V5m5 11V8",
  sources: "M5 6a7 3 0 0 0 14 0A7 3 0 0 0 5 6v12a7 3 0 0 0 14 0V6M5 12a7 3 0 0 0 14 0",
  deliveries: "M21 3 3 10l7 4 4 7Zm0 0L10 14",
};

export const getStationUrl = (id, at) => buildUrl("station", { id, at });

export const Icon = ({ name }) => html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICON_PATHS[name]} /></svg>`;
export const LevelBadge = ({ level }) => html`<span class="badge ${level}"><${LevelSymbol} level=${level} />${t(`level.${level}`)}</span>`;
export const StationLink = ({ station, at }) => html`<a href=${getStationUrl(station.id, at)}>${getDisplayName(station)}</a>`;

/** Shown instead of content that is loading or has failed to load. */
export const Placeholder = ({ error }) => html`<p class="empty" role="status" aria-busy=${!error}>${error ? describeError(error) : t("loading")}</p>`;

/** States the age of the data in `result`, a value of `useApiQuery`, while they cannot be refreshed. */
export function StaleNotice({ result: { data, error, receivedAt } }) {
  if (data === undefined || !error) return null;
  const values = { time: formatShortTime(receivedAt), age: formatDuration(state.now - receivedAt) };
  return html`<p class="notice" role="status">${t("stale", values)} ${describeError(error)}</p>`;
}

/** Links to the first `maxCount` stations, and the number of the others. */
export function StationLinkList({ stations, maxCount, at }) {
  return html`<p class="station-links">
    ${stations.slice(0, maxCount).map((station) => html`<${StationLink} station=${station} at=${at} />`)}
    ${stations.length > maxCount && html`<span>${t("more", { count: stations.length - maxCount })}</span>`}
  </p>`;
}

export function Card({ title, toolbar, className = "", children }) {
  return html`<section class="card ${className}">
    <header><h2>${title}</h2><div class="toolbar">${toolbar}</div></header>
    ${children}
  </section>`;
}

/** `columns` are translation keys without "col.". The prefix ">" marks a numeric, right-aligned column. */
export function Table({ columns, footer, children }) {
  const renderHeader = (key) => html`<th class=${key.startsWith(">") ? "num" : ""}>${t(`col.${key.replace(">", "")}`)}</th>`;
  return html`<div class="scroll" tabindex="0">
    <table><thead><tr>${columns.map(renderHeader)}</tr></thead><tbody>${children}</tbody></table>
    ${footer}
  </div>`;
}

export function Probability({ value, threshold = state.live.threshold }) {
  const highlight = value >= threshold ? "above-threshold" : "";
  return html`<span class="probability ${highlight}" style=${{ "--probability": value ?? 0 }}>${formatPercent(value, threshold)}</span>`;
}

export function DownloadButton({ path, query, fileName, label = "CSV" }) {
  const handleClick = () => downloadFile(path, query, fileName).catch((error) => alert(describeError(error)));
  return html`<button class="flat" onClick=${handleClick}><${Icon} name="download" />${label}</button>`;
}
