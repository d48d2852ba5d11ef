// Each road's outlook for the coming night: when and where it is likely to be slippery, and how far its forecasts reach.

import { formatInputTime, parseInputTime } from "./i18n.js";
import { getHighestLevel, getSeriesEnd, getSeverity, groupByRoad } from "./levels.js";
import { DIRECTIONS, isSectionValid, listRows } from "./roads/sections.js";
import { HOUR_MS, MINUTE_MS, state } from "./state.js";

const LEAD_BANDS_HOURS = [2, 6, 12]; // those of the levels
const MORNING_END = "10:00";
const NIGHT_END = "06:00"; // from this time on, the coming night is the one that ends tomorrow

/** Return the end of the morning after the coming night, and the end of the outlook, which also covers the levels' window. */
export function getOutlookWindow(now) {
  const [date, clockTime] = formatInputTime(now).split("T");
  const endDate = new Date(Date.parse(date) + (clockTime < NIGHT_END ? 0 : 24 * HOUR_MS)).toISOString().slice(0, 10);
  const morningEnd = Date.parse(parseInputTime(`${endDate}T${MORNING_END}`));
  return { start: now, morningEnd, end: Math.max(morningEnd, now + state.live.level_window_min * MINUTE_MS) };
}

/** Return a summary of each road within `window`, from its stations and `sections`: the highest level first, then the earliest risk. */
export function summariseRoads(stations, sections, window) {
  const roads = new Map([...groupByRoad(stations)].map(([name, roadStations]) => [roadStations[0].route_key, { name, stations: roadStations, rows: [] }]));
  for (const road of sections.roads) roads.set(road.key, { name: road.name, stations: [], ...roads.get(road.key), rows: listRows(road) });
  const getStart = (summary) => summary.periods[0]?.start ?? Number.MAX_SAFE_INTEGER;
  const summaries = [...roads.values()].map((road) => summariseRoad(road, sections, window));
  return summaries.sort((a, b) => getSeverity(b.level) - getSeverity(a.level) || getStart(a) - getStart(b));
}

function summariseRoad({ name, stations, rows }, sections, window) {
  const getPeriods = (series) => series?.periods.filter(({ start, end }) => end > window.start && start < window.end) ?? [];
  const getRowLevel = (row) => (isSectionValid(sections, row) ? state.live.levels[sections.servedLevel[row]] : "UNKNOWN");
  const forecastStations = stations.filter((station) => station.series);
  const forecastRows = rows.filter((row) => getRowLevel(row) !== "UNKNOWN");
  const allSeries = [...forecastStations.map((station) => station.series), ...forecastRows.map((row) => sections.series[row])];
  const horizonEnds = allSeries.map(getSeriesEnd);
  const level = getHighestLevel([...stations.map((station) => station.level), ...rows.map(getRowLevel)]);
  const stretches = joinSections(sections, forecastRows, (row) => getPeriods(sections.series[row])[0]?.start);
  const isObserved = (station) => station.outlook?.slippery_2h === 1;
  for (const station of stations.filter((candidate) => !isObserved(candidate))) addStation(stretches, station, getPeriods(station.series)[0]?.start);
  const sumLengthsKm = (selectedRows) => selectedRows.reduce((sum, row) => sum + sections.endKm[row] - sections.startKm[row], 0);
  return {
    road: name,
    level,
    rules: [...new Set(stations.filter((station) => station.rule && station.level === level).map((station) => station.rule))],
    periods: mergePeriods(allSeries.flatMap(getPeriods)),
    observedStations: stations.filter(isObserved),
    stretches: stretches.sort((a, b) => a.start - b.start),
    minimum: forecastStations.flatMap((station) => listTemperatures(station, window)).sort((a, b) => a.tempC - b.tempC)[0],
    knownUntil: horizonEnds.length ? horizonEnds.reduce((a, b) => Math.min(a, b)) : null,
    endsEarly: horizonEnds.some((end) => end < window.morningEnd),
    reachesMorning: horizonEnds.some((end) => end >= window.morningEnd),
    unknownKm: sumLengthsKm(rows) - sumLengthsKm(forecastRows),
    unknownCount: stations.length - forecastStations.length,
    stationCount: stations.length,
  };
}

function mergePeriods(periods) {
  const merged = [];
  for (const period of periods.sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (!last || period.start > last.end) merged.push({ ...period });
    else Object.assign(last, { end: Math.max(last.end, period.end), isOpen: last.isOpen || period.isOpen });
  }
  return merged;
}

/** Return each stretch of adjoining sections whose times from `getStart` are in one band of lead time, with the earliest of them. */
function joinSections(sections, rows, getStart) {
  const stretches = [];
  for (const row of rows) {
    const [start, direction, startKm, endKm] = [getStart(row), DIRECTIONS[sections.direction[row]], sections.startKm[row], sections.endKm[row]];
    if (!start) continue;
    const last = stretches.at(-1);
    const band = LEAD_BANDS_HOURS.findIndex((hours) => start <= state.now + hours * HOUR_MS);
    if (last?.endKm === startKm && last.direction === direction && last.band === band) Object.assign(last, { endKm, start: Math.min(last.start, start) });
    else stretches.push({ band, direction, startKm, endKm, start, stations: [] });
  }
  return stretches;
}

/** Add a station that is at risk from `start` to the stretch that contains it, or else as a stretch of its own. */
function addStation(stretches, station, start) {
  if (!start) return;
  const stretch = station.kilometre != null && stretches.find(({ startKm, endKm }) => startKm <= station.kilometre && station.kilometre <= endKm);
  if (stretch) Object.assign(stretch, { start: Math.min(stretch.start, start), stations: [...stretch.stations, station] });
  else stretches.push({ start, stations: [station] });
}

function listTemperatures(station, window) {
  const { issuedAt, surfaceTempC } = station.series;
  const points = surfaceTempC.map((tempC, index) => ({ station, tempC, time: issuedAt + index * HOUR_MS }));
  return points.filter(({ tempC, time }) => tempC != null && time <= window.end);
}
