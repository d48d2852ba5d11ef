// The display of risk levels. The server computes the current levels, and supplies their order of severity.

import { HOUR_MS, html, state } from "./state.js";

// Each level has its own shape, so that colour is not the only cue. The SVG paths are in a box from -12 to 12.
export const LEVEL_SYMBOLS = {
  RED: { outline: "M0-11 11.5 9.5H-11.5Z", glyph: "M0-3.5V2M0 5.8v.1" },
  ORANGE: { outline: "M0-10.5 10.5 0 0 10.5-10.5 0Z", glyph: "" },
  YELLOW: { outline: "M-7-7H7V7H-7Z", glyph: "" },
  UNKNOWN: { outline: "M0-11.5 10-5.8V5.8L0 11.5-10 5.8V-5.8Z", glyph: "M-3-2.8a3 3 0 1 1 4.6 2.5Q0 .6 0 2M0 5.8v.1" },
  CLEAR: { outline: "M-6 0a6 6 0 1 0 12 0 6 6 0 1 0-12 0Z", glyph: "" },
};
export const LEGEND_LEVELS = Object.keys(LEVEL_SYMBOLS);
const LEVEL_WINDOWS_HOURS = { RED: 2, ORANGE: 6, YELLOW: 12 };

export function LevelSymbol({ level }) {
  const { outline, glyph } = LEVEL_SYMBOLS[level];
  return html`<svg class="shape ${level}" viewBox="-12 -12 24 24" aria-hidden="true">
    <path d=${outline} /><path class="glyph" d=${glyph} />
  </svg>`;
}

export const getSeverity = (level) => state.live.levels.indexOf(level);
export const getHighestLevel = (levels) => levels.reduce((a, b) => (getSeverity(b) > getSeverity(a) ? b : a));

/** Return the slider's time in epoch milliseconds. */
export const getDisplayedTime = () => state.now + state.leadHours * HOUR_MS;

/** Return the index of the hour that contains `time`, in a series whose hour 0 starts at `issuedAt`. An hour includes its end. */
export const getHourIndex = (issuedAt, time) => Math.max(0, Math.ceil((time - issuedAt) / HOUR_MS) - 1);

/**
 * Return the periods in which a slippery road is likely, as { start, end, isOpen }. An open period reaches the end of the series.
 * They are the hours after `issuedAt` whose probability in `slippery` reaches the threshold. The cumulative probability, which sets
 * the current level, can reach it sooner: the period that starts then, at `likelyAt`, runs on as `findLastLikelyIndex` says.
 * Times are epoch milliseconds.
 */
export function listRiskPeriods({ issuedAt, slippery, likelyAt }, threshold) {
  const isAtRisk = Array.from(slippery, (probability) => probability >= threshold);
  const likelyIndex = likelyAt ? getHourIndex(issuedAt, likelyAt) : -1;
  if (likelyAt) isAtRisk.fill(true, likelyIndex, findLastLikelyIndex(slippery, likelyIndex, threshold) + 1);
  const periods = [];
  for (const index of isAtRisk.keys()) {
    if (!isAtRisk[index]) continue;
    if (!isAtRisk[index - 1]) periods.push({ start: index === likelyIndex ? likelyAt : issuedAt + index * HOUR_MS });
    Object.assign(periods.at(-1), { end: issuedAt + (index + 1) * HOUR_MS, isOpen: slippery[index + 1] == null });
  }
  return periods;
}

/**
 * Return the first hour from `likelyIndex` on, within the levels' window, that reaches the threshold. If the risk is spread so that none
 * does, return the last hour before the probability falls below half its peak, or below a quarter of the threshold.
 */
function findLastLikelyIndex(slippery, likelyIndex, threshold) {
  const remainder = Array.from(slippery.slice(likelyIndex, LEVEL_WINDOWS_HOURS.YELLOW), (probability) => Math.min(threshold, probability || 0));
  const peak = Math.max(0, ...remainder);
  let index = likelyIndex + Math.max(0, remainder.indexOf(peak));
  while (peak < threshold && slippery[index + 1] >= Math.max(peak / 2, threshold / 4)) index += 1;
  return index;
}

/** Return the hourly series of a station with an outlook. Item 0 of `surfaceTempC` is at the issue time, and item h is h hours later. */
export function buildSeries({ issued_at: issueTime, outlook }, hours, threshold) {
  const issuedAt = Date.parse(issueTime);
  const series = { issuedAt, slippery: hours.slippery, likelyAt: outlook.likely_at && Date.parse(outlook.likely_at) };
  return {
    ...series,
    periods: listRiskPeriods(series, threshold),
    surfaceTempC: [outlook.surface_temp_c, ...hours.surface_temp_c],
    surfaceState: hours.surface_state,
    minLevel: hours.min_level,
  };
}

/** Return the end of the last hour of `series` that has a probability. */
export const getSeriesEnd = ({ issuedAt, slippery }) => issuedAt + (slippery.findLastIndex((probability) => probability != null) + 1) * HOUR_MS;

/** Return the risk period of `series` that contains `time` or is the next after it, if any. */
export function findRiskPeriod(series, time) {
  return (series.periods ?? listRiskPeriods(series, state.live.threshold)).find((period) => period.end >= time);
}

/** Return the level at a future `time` by how soon a risk period follows, so that it falls after a thaw. Beyond `series` it is UNKNOWN. */
export function getHourlyLevel(series, time) {
  if (series.slippery[getHourIndex(series.issuedAt, time)] == null) return "UNKNOWN";
  const remainingHours = (findRiskPeriod(series, time)?.start - time) / HOUR_MS;
  return Object.keys(LEVEL_WINDOWS_HOURS).find((level) => remainingHours <= LEVEL_WINDOWS_HOURS[level]) ?? "CLEAR";
}

/** Return a station's forecast at the slider's time. `probability` is that of a slippery road during that hour, and absent for now. */
export function getDisplayedForecast(station) {
  const { outlook, series } = station;
  if (!outlook) return { level: "UNKNOWN" };
  const isEstimated = outlook.estimated;
  if (!state.leadHours) {
    const riskFrom = Date.parse(outlook.likely_at ?? outlook.later_likely_at) || null;
    return { level: station.level, rule: station.rule, riskFrom, surfaceTempC: outlook.surface_temp_c, surfaceState: outlook.surface_state, isEstimated };
  }
  const time = getDisplayedTime();
  const index = getHourIndex(series.issuedAt, time);
  const minLevel = index < LEVEL_WINDOWS_HOURS.YELLOW ? series.minLevel : "CLEAR"; // a safety rule holds for the levels' window
  const level = getHighestLevel([getHourlyLevel(series, time), minLevel]);
  if (level === "UNKNOWN") return { level };
  const [startTempC, endTempC] = series.surfaceTempC.slice(index, index + 2);
  return {
    level,
    rule: level === minLevel ? station.rule : null,
    riskFrom: findRiskPeriod(series, time)?.start,
    surfaceTempC: startTempC == null ? endTempC : startTempC + (endTempC - startTempC) * ((time - series.issuedAt) / HOUR_MS - index),
    surfaceState: series.surfaceState[index],
    probability: series.slippery[index],
    isEstimated,
  };
}

/** Return a map from each key to its items. `Map.groupBy` is missing from the browsers of older phones. */
export function groupItems(items, getKey) {
  const groups = new Map();
  for (const item of items) {
    const key = getKey(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** Return a map from each road's commonest spelling to its stations, sorted by kilometre. Roads are in the order of their first station. */
export function groupByRoad(stations) {
  const roads = new Map();
  for (const group of groupItems(stations, (station) => station.route_key).values()) {
    const spellings = [...groupItems(group.map((station) => station.route).sort(), (route) => route).values()];
    const [[name]] = spellings.sort((a, b) => b.length - a.length);
    roads.set(name, group.sort((a, b) => (a.kilometre ?? Infinity) - (b.kilometre ?? Infinity) || 0));
  }
  return roads;
}
