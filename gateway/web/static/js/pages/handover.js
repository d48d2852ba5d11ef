// The printable shift handover sheet. It is built from data that the page keeps, so it still prints when the connection is lost.

import { describeAlert, describeAlertLocation, describeAlertStatus, describeSaltingRun } from "../alerts.js";
import { useApiQuery } from "../api.js";
import { Icon, LevelBadge, StaleNotice, Table } from "../components.js";
import { ExportButton, toDate } from "../export.js";
import {
  MISSING_VALUE, describeMissingData, describeRule, formatDate, formatDateTime, formatKilometre, formatNumber, formatPercent, formatPeriod,
  formatStartTime, formatTemperature, formatTime, getDisplayName, getTimeZone, t,
} from "../i18n.js";
import { getSeriesEnd } from "../levels.js";
import { getOutlookWindow, summariseRoads } from "../night_outlook.js";
import { formatLength, formatTonnes, getDepotName } from "../plan/sheet.js";
import { useSections } from "../roads/sections.js";
import { WeatherNote } from "../slider.js";
import { MINUTE_MS, html, state, useEffect, useMemo } from "../state.js";

const SLIPPERY_STATES = ["slush", "snow", "frost", "ice"];
const MAX_STRETCHES = 8; // on each road; observed ice is always listed in full
const PLAN_REFRESH_INTERVAL_MS = 30_000; // another officer may accept one

export function HandoverPage() {
  const { now, live, stations } = state;
  const window = getOutlookWindow(now);
  const { sections, result } = useSections();
  const roads = useMemo(() => summariseRoads(stations, sections, window), [stations, sections, Math.floor(now / MINUTE_MS), getTimeZone()]);
  const earlyEnds = stations.filter((station) => station.series).map((station) => getSeriesEnd(station.series)).filter((end) => end < window.morningEnd);
  usePrintHeader(`${t("handover.title")} · ${formatDate(now)} ${formatTime(now)}${live.exercise ? ` · ${t("simulation")}` : ""}`);
  return html`<main class="handover">
    <div class="toolbar">
      <${ExportButton} fileStem="handover" items=${roads} toRecord=${(road) => toRecord(road, window)} />
      <button class="primary" onClick=${() => print()}><${Icon} name="print" />${t("handover.print")}</button>
    </div>
    <article class="sheet">
      <header>
        <div>
          <h1>${t("handover.title")}</h1>
          <p>${t("handover.period", { start: formatDateTime(now), end: formatDateTime(window.end) })}</p>
        </div>
        <p>${formatDate(now)} ${formatTime(now)}<br />${getTimeZone()}${live.exercise && html`<br /><b>${t("simulation.long")}</b>`}</p>
      </header>
      <${WeatherNote} stations=${stations} />
      <${StaleNotice} result=${result} />
      ${!result.data && html`<p class="notice" aria-busy=${!result.error}>${t("handover.no_sections")}</p>`}
      ${earlyEnds.length > 0 && html`<p class="notice">${t("handover.short", { count: earlyEnds.length, time: formatDateTime(Math.min(...earlyEnds)) })}</p>`}
      <${Section} titleKey="page.roads" items=${roads} getCells=${(road) => getRoadCells(road, window)}
        columns=${["road", "level_now", "when", "where", "lowest"]} />
      <${Section} titleKey="handover.alerts" items=${live.alerts} getCells=${getAlertCells}
        columns=${["road", "level", "situation", "advice", "status"]} />
      <${AcceptedPlans} />
      <${Section} titleKey="salt.active" items=${live.runs} getCells=${getRunCells} columns=${["road", "run", "note"]} />
      <${Section} titleKey="handover.no_data" items=${stations.filter((station) => !station.outlook)} getCells=${getStationCells}
        columns=${["station", "road", "last_reading", "situation"]} />
      <div class="signatures">${["from", "to", "time"].map((key) => html`<span>${t(`handover.${key}`)}</span>`)}</div>
      <p class="hint">${t("handover.hint", { probability: formatPercent(live.threshold) })} ${t("guidance")}</p>
    </article>
  </main>`;
}

/** Set the text that print.css repeats at the top of each page. */
function usePrintHeader(text) {
  useEffect(() => {
    document.documentElement.style.setProperty("--print-header", JSON.stringify(text));
    return () => document.documentElement.style.removeProperty("--print-header");
  }, [text]);
}

/** On a phone each row becomes a block, and its cells are labelled from `data-label`. */
function Section({ titleKey, columns, items, getCells }) {
  const renderCell = (content, index) => html`<td data-label=${t(`col.${columns[index]}`)}><div>${content}</div></td>`;
  return html`<section>
    <h2>${t(titleKey)} <small>${items.length}</small></h2>
    ${items.length
      ? html`<${Table} columns=${columns}>${items.map((item) => html`<tr>${getCells(item).map(renderCell)}</tr>`)}<//>`
      : html`<p>${t("none")}</p>`}
  </section>`;
}

function AcceptedPlans() {
  const version = [Math.floor(Date.now() / PLAN_REFRESH_INTERVAL_MS), state.live.trouble].join();
  const result = useApiQuery("plan", { summary: true }, version);
  if (!result.data) return result.error && html`<p class="notice">${t("plan.handover.missing")}</p>`;
  const plans = result.data.depots.map((depot) => depot.accepted).filter(Boolean);
  if (!plans.length) return null;
  return html`<${Section} titleKey="plan.handover" items=${plans} getCells=${getPlanCells} columns=${["depot", "treat", "leave_by", "status", "note"]} />
    <${StaleNotice} result=${result} />`;
}

function getPlanCells({ depot, totals, note, accepted_by: by, accepted_at: acceptedAt, invalidated_at: invalidatedAt }) {
  return [
    getDepotName(depot),
    `${formatLength(totals.treat_km)} · ${formatTonnes(totals.tonnes)}`,
    formatDateTime(totals.leave_by),
    invalidatedAt ? html`<b>${t("plan.status.invalidated")}</b>` : t("plan.accepted_by", { by, time: formatDateTime(acceptedAt) }),
    note || MISSING_VALUE,
  ];
}

function getRoadCells(summary, window) {
  const { road, level, rules, minimum } = summary;
  return [
    road,
    html`<${LevelBadge} level=${level} />${rules.map((rule) => html`<small class="rule">${describeRule(rule)}</small>`)}`,
    html`<p class=${summary.periods.length ? "strong" : ""}>${describeTimes(summary, window)}</p>
      <${Timeline} summary=${summary} window=${window} />
      ${listGaps(summary).map((text) => html`<small class="no-data">${text}</small>`)}`,
    html`${summary.observedStations.map((station) => html`<p class="strong">${describeObservation(station)}</p>`)}
      ${summary.stretches.slice(0, MAX_STRETCHES).map((stretch) => html`<p>${describeStretch(stretch)}</p>`)}
      ${summary.stretches.length > MAX_STRETCHES && t("more", { count: summary.stretches.length - MAX_STRETCHES })}
      ${!summary.periods.length && MISSING_VALUE}`,
    minimum
      ? html`<b>${formatTemperature(minimum.tempC)}</b> ${formatStartTime(minimum.time)}<small>${getDisplayName(minimum.station)}</small>`
      : MISSING_VALUE,
  ];
}

/** "Not expected" is limited to the time that is forecast, and would be misleading without data or under a safety rule. */
function describeTimes({ periods, rules, level, knownUntil, endsEarly }) {
  if (periods.length) return periods.map(formatPeriod).join(t("comma"));
  if (!knownUntil || rules.length) return MISSING_VALUE;
  if (endsEarly) return t("handover.none_until", { time: formatStartTime(knownUntil) });
  return t(level === "UNKNOWN" ? "handover.none_where_known" : "handover.none");
}

function listGaps({ knownUntil, endsEarly, reachesMorning, unknownKm, unknownCount, stationCount }) {
  return [
    endsEarly && t(reachesMorning ? "handover.partly_unknown_after" : "handover.unknown_after", { time: formatStartTime(knownUntil) }),
    unknownCount > 0 && t("handover.unknown_stations", { count: unknownCount, total: stationCount }),
    unknownKm > 0.001 && t("handover.unknown_length", { length: formatNumber(unknownKm) }),
  ].filter(Boolean);
}

function Timeline({ summary: { periods, knownUntil }, window }) {
  const toPercent = (time) => 100 * Math.min(1, Math.max(0, (time - window.start) / (window.end - window.start)));
  const renderBar = (className, start, end) =>
    html`<i class=${className} style=${{ left: `${toPercent(start)}%`, right: `${100 - toPercent(end)}%` }}></i>`;
  return html`<div class="timeline">
    ${renderBar("unknown", knownUntil ?? window.start, window.end)}${periods.map(({ start, end }) => renderBar("risk", start, end))}
  </div>`;
}

const describePosition = (station) => [formatKilometre(station.kilometre), getDisplayName(station)].filter(Boolean).join(" ");

function describeObservation(station) {
  const surfaceState = station.outlook.surface_state;
  const condition = SLIPPERY_STATES.includes(surfaceState) ? t(`state.${surfaceState}`) : t("kind.ice");
  return t("handover.observed", { position: describePosition(station), condition, time: formatTime(station.observed_at) });
}

function describeStretch({ direction, startKm, endKm, stations, start }) {
  const names = [...new Set([stations[0], stations.at(-1)])].filter(Boolean).map(getDisplayName).join(" – ");
  const range = `${formatKilometre(startKm)}–${formatKilometre(endKm)}`;
  const position = direction ? [range, direction !== "both" && t(`run.direction.${direction}`), names].filter(Boolean).join(" ") : describePosition(stations[0]);
  return t(start <= state.now ? "handover.stretch.now" : "handover.stretch", { position, time: formatStartTime(start) });
}

function getAlertCells(alert) {
  const situation = html`<p>${describeAlert(alert)}</p><small>${describeAlertLocation(alert)}</small>`;
  return [alert.road, html`<${LevelBadge} level=${alert.present_level} />`, situation, alert.text[state.language].instruction, describeAlertStatus(alert)];
}

const getRunCells = (run) => [run.road, describeSaltingRun(run), run.note || MISSING_VALUE];

function getStationCells(station) {
  const location = `${station.road} ${formatKilometre(station.kilometre)}`;
  return [getDisplayName(station), location, formatDateTime(station.observed_at), describeMissingData(station, state.now)];
}

function toRecord(summary, window) {
  const { road, level, periods, minimum } = summary;
  return {
    road,
    level,
    outlook_start: toDate(window.start),
    outlook_end: toDate(window.end),
    forecast_until: toDate(summary.knownUntil),
    risk_from: toDate(periods[0]?.start),
    risk_until: toDate(periods.at(-1)?.isOpen ? null : periods.at(-1)?.end),
    where: [...summary.observedStations.map(describeObservation), ...summary.stretches.map(describeStretch)].join(" | "),
    lowest_surface_temp_c: minimum?.tempC,
    coldest_id: minimum?.station.id,
    stations: summary.stationCount,
    stations_without_data: summary.unknownCount,
    km_without_forecast: Number(summary.unknownKm.toFixed(1)),
    exercise: state.live.exercise,
  };
}
