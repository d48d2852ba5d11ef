// Translation, and the formatting of numbers and times in the selected language and the network's time zone.

import { HOUR_MS, MINUTE_MS, state } from "./state.js";

export const LOCALES = { en: "en-GB", zh: "zh-CN" };
export const MISSING_VALUE = "–";
const FEATURES = ["alerts", "imports", "notify", "plan", "record", "roads", "weather"];
// "messages" holds the texts that notifications use too.
const CATALOG_DIRECTORIES = ["lang", "messages", ...FEATURES.map((feature) => `lang/${feature}`)];
const TIME_OPTIONS = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const TIME_ONLY_RANGE_MS = 12 * HOUR_MS;
const [MIN_YEAR, MAX_YEAR] = [1971, 2999];
/** The attributes of an input for a date and time. */
export const TIME_INPUT = { type: "datetime-local", min: `${MIN_YEAR}-01-01T00:00`, max: `${MAX_YEAR}-12-31T23:59` };
const catalogs = {};
const dateFormatCache = new Map();

export function loadCatalogs() {
  return Promise.all(Object.keys(LOCALES).map(loadCatalog));
}

async function loadCatalog(language) {
  const fetchPart = async (directory) => (await fetch(`static/${directory}/${language}.json`)).json();
  catalogs[language] = Object.assign({}, ...(await Promise.all(CATALOG_DIRECTORIES.map(fetchPart))));
}

/** Translate `key`, and fill its placeholders from `values`. */
export function t(key, values = {}) {
  return (catalogs[state.language][key] ?? key).replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

export const hasTranslation = (key) => key in catalogs[state.language];

/** Return the translation of a built-in safety rule, or an agency's rule name unchanged. */
const translateRule = (rule) => catalogs[state.language][`rule.name.${rule}`] ?? rule;
export const describeRule = (rule) => t("rule.label", { name: translateRule(rule) });

/** Describe the age of the last usable reading of a station whose level is UNKNOWN. */
export function describeMissingData(station, now) {
  if (!station.observed_at) return t("no_data.never");
  return t("no_data.since", { age: formatDuration(now - Date.parse(station.observed_at)) });
}

/** Return the network's time zone. Without one it is UTC, as in the server's alert texts, and never the browser's. */
export const getTimeZone = () => state.live?.network_timezone ?? "UTC";

function formatTimestamp(time, options, locale = LOCALES[state.language]) {
  const key = JSON.stringify([locale, state.live?.network_timezone, options]);
  if (!dateFormatCache.has(key)) dateFormatCache.set(key, new Intl.DateTimeFormat(locale, { ...options, timeZone: getTimeZone() }));
  return time == null ? MISSING_VALUE : dateFormatCache.get(key).format(new Date(time));
}

export const formatTime = (time) => formatTimestamp(time, TIME_OPTIONS);
export const formatDate = (time) => formatTimestamp(time, { weekday: "short", day: "numeric", month: "short", year: "numeric" });
export const formatWeekday = (time) => formatTimestamp(time, { weekday: "short" });
export const formatDayTime = (time) => `${formatWeekday(time)} ${formatTime(time)}`;
export const formatDateTime = (time) => formatTimestamp(time, { day: "numeric", month: "short", ...TIME_OPTIONS });

/** Format a time, with its date if it is more than TIME_ONLY_RANGE_MS from now. */
export function formatShortTime(time) {
  return Math.abs(new Date(time) - state.now) > TIME_ONLY_RANGE_MS ? formatDateTime(time) : formatTime(time);
}

/** Format a time within a few days of `now`, with its weekday if it is more than TIME_ONLY_RANGE_MS away. */
export const formatTimeFrom = (time, now) => (Math.abs(new Date(time) - now) > TIME_ONLY_RANGE_MS ? formatDayTime(time) : formatTime(time));

/** Format the start of an event: "Now" if `time` has passed. */
export function formatStartTime(time) {
  if (time == null) return MISSING_VALUE;
  return new Date(time) <= state.now ? t("now") : formatTimeFrom(time, state.now);
}

/** Format a risk period. The end of an open one is unknown. */
export function formatPeriod({ start, end, isOpen }) {
  return t(isOpen ? "period.open" : "period", { start: formatStartTime(start), end: formatTimeFrom(end, state.now) });
}

/** Format a time as the server's CSV files do: "2026-01-15 18:00:00+08:00". */
export function formatOffsetTime(time) {
  const options = { year: "numeric", month: "2-digit", day: "2-digit", ...TIME_OPTIONS, second: "2-digit", timeZoneName: "longOffset" };
  return formatTimestamp(time, options, "sv-SE").replace("−", "-").replace(/ GMT$/, "+00:00").replace(" GMT", "");
}

export function formatDuration(durationMs) {
  const minutes = Math.max(0, Math.round(durationMs / MINUTE_MS));
  if (minutes < 60) return t("unit.minutes", { minutes });
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return t("unit.days", { days: Math.floor(hours / 24) });
  return t(minutes % 60 ? "unit.hours_minutes" : "unit.hours", { hours, minutes: minutes % 60 });
}

/** Format the value of a datetime-local input. The Swedish locale writes dates in ISO 8601 order. */
export function formatInputTime(time) {
  return formatTimestamp(time, { year: "numeric", month: "2-digit", day: "2-digit", ...TIME_OPTIONS }, "sv-SE").replace(" ", "T");
}

/** An invalid value in a form. Its message is already translated. */
export class InputError extends Error {}

/** Convert the value of a datetime-local input to UTC. The second pass handles a daylight saving transition. */
export function parseInputTime(text) {
  const wallClockMs = Date.parse(`${text}Z`);
  const year = new Date(wallClockMs).getUTCFullYear();
  if (!(year >= MIN_YEAR && year <= MAX_YEAR)) throw new InputError(t("error.year", { min: MIN_YEAR, max: MAX_YEAR }));
  const correctOffset = (estimateMs) => estimateMs + wallClockMs - Date.parse(`${formatInputTime(estimateMs)}Z`);
  return new Date(correctOffset(correctOffset(wallClockMs))).toISOString();
}

/** Format a number. It is rounded twice, to avoid a negative zero. */
export function formatNumber(value, digits = 1) {
  return value == null ? MISSING_VALUE : Number(value.toFixed(digits)).toFixed(digits).replace("-", "−");
}

export const formatTemperature = (value) => (value == null ? MISSING_VALUE : `${formatNumber(value)}°`);
export const getDisplayName = (station) => station.name || station.id;

/** Format a position along a road as the server's messages do, such as K123+450. */
export function formatKilometre(kilometre) {
  if (kilometre == null) return "";
  const metres = Math.round(1000 * kilometre);
  const wholeKilometres = Math.floor(metres / 1000);
  return `K${wholeKilometres}+${String(metres - 1000 * wholeKilometres).padStart(3, "0")}`;
}

/** Format a fraction as a percentage. Only exactly 0 and 1 give 0% and 100%, and one below `threshold` is not rounded up to it. */
export function formatPercent(fraction, threshold = state.live?.threshold) {
  if (fraction == null) return MISSING_VALUE;
  if (fraction > 0 && fraction < 0.01) return "<1%";
  const percent = fraction < 1 ? Math.min(99, Math.round(100 * fraction)) : 100;
  return `${fraction < threshold && percent / 100 >= threshold ? percent - 1 : percent}%`;
}
