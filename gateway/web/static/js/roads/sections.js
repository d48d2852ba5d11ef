// The road sections and their levels, as columns. A section is a row number, and times are epoch milliseconds.

import { useApiQuery } from "../api.js";
import { getDisplayedTime, getHourIndex, getHourlyLevel, listRiskPeriods } from "../levels.js";
import { MINUTE_MS, state, useMemo } from "../state.js";

export const DIRECTIONS = ["both", "increasing", "decreasing"];
export const STRUCTURES = ["road", "bridge", "portal", "tunnel"];
const UNKNOWN_PERCENT = 255;
const NOT_LIKELY_MIN = 32767;
const SAFETY_RULE_HOURS = 12;
const LARGE_SECTION_COUNT = 2000;
const LARGE_REFRESH_INTERVAL_MS = 15_000; // the stations can change at every poll, which is too often for many sections
const REQUEST_OPTIONS = { timeoutMs: 60_000 };
const PROBABILITIES = Array.from({ length: 256 }, (_, percent) => (percent === UNKNOWN_PERCENT ? null : percent / 100));
const EMPTY_GEOMETRY = { count: 0, roads: [] };
const decodedPayloads = new WeakMap(); // so that a change of page does not decode them again
let lastSections = { ...EMPTY_GEOMETRY, series: [] };

function decodeArray(base64, ArrayType) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ArrayType(bytes.buffer);
}

function decodeOnce(payload, decode) {
  if (!decodedPayloads.has(payload)) decodedPayloads.set(payload, decode(payload));
  return decodedPayloads.get(payload);
}

function decodeGeometry(payload) {
  const [startKm, endKm] = [payload.start_m, payload.end_m].map((metres) => Float64Array.from(decodeArray(metres, Int32Array), (value) => value / 1000));
  return {
    count: startKm.length,
    roads: payload.roads,
    names: payload.names,
    startKm,
    endKm,
    direction: decodeArray(payload.direction, Uint8Array),
    structure: decodeArray(payload.structure, Uint8Array),
    nameIndex: decodeArray(payload.name_index, Int32Array),
    vertexOffsets: decodeArray(payload.vertex_offsets, Int32Array),
    coordinates: decodeArray(payload.coordinates, Float32Array),
  };
}

function decodeLevels(payload) {
  const { hour_count: hourCount } = payload;
  const issuedAt = Date.parse(payload.issued_at);
  const percent = decodeArray(payload.slippery_percent, Uint8Array);
  const createSeries = (likelyAfterMin, row) => {
    const slippery = new Array(hourCount);
    for (let hour = 0; hour < hourCount; hour++) slippery[hour] = PROBABILITIES[percent[row * hourCount + hour]];
    const likelyAt = likelyAfterMin === NOT_LIKELY_MIN ? null : (Math.floor(issuedAt / MINUTE_MS) + likelyAfterMin) * MINUTE_MS;
    const series = { issuedAt, slippery, likelyAt, periods: [] };
    if (likelyAt || slippery.some((probability) => probability >= state.live.threshold)) series.periods = listRiskPeriods(series, state.live.threshold);
    return series;
  };
  return {
    issuedAt,
    hourCount,
    servedLevel: decodeArray(payload.level, Uint8Array),
    minLevel: decodeArray(payload.min_level, Uint8Array),
    expiresAfterMin: decodeArray(payload.expires_after_min, Int16Array),
    series: Array.from(decodeArray(payload.likely_after_min, Int16Array), createSeries),
  };
}

/** Return `{ sections, result }`. The last consistent sections remain while newer ones load; `result` is that of `useApiQuery`. */
export function useSections() {
  const refreshKey = lastSections.count > LARGE_SECTION_COUNT ? Math.floor(Date.now() / LARGE_REFRESH_INTERVAL_MS) : state.dataVersion;
  const result = useApiQuery("sections/levels", {}, `${refreshKey} ${Math.floor(Date.now() / MINUTE_MS)}`, REQUEST_OPTIONS);
  const levels = result.data;
  const needsGeometry = levels && levels.version !== lastSections.version;
  const { data: newGeometry } = useApiQuery(needsGeometry ? "sections/geometry" : null, {}, levels?.version, REQUEST_OPTIONS);
  const sections = useMemo(() => {
    const geometry = newGeometry ?? lastSections.geometry;
    if (levels && geometry?.version === levels.version) {
      lastSections = decodeOnce(levels, () => ({ version: levels.version, geometry, ...decodeOnce(geometry, decodeGeometry), ...decodeLevels(levels) }));
    }
    return lastSections;
  }, [levels, newGeometry]);
  return { sections, result };
}

/** Sections also expire here, so that a disconnected page turns UNKNOWN instead of looking safe. */
export const isSectionValid = (sections, row) => state.now < sections.issuedAt + sections.expiresAfterMin[row] * MINUTE_MS;

/** Return the severity, an index into `state.live.levels`, of the rows from `startRow` to `endRow` at the slider's time. */
export function getDisplayedSeverities(sections, startRow = 0, endRow = sections.count) {
  const severities = Object.fromEntries(state.live.levels.map((level, severity) => [level, severity]));
  const time = getDisplayedTime();
  const hasFloor = getHourIndex(sections.issuedAt, time) < SAFETY_RULE_HOURS;
  const result = new Uint8Array(endRow - startRow);
  for (let row = startRow; row < endRow; row++) {
    if (!isSectionValid(sections, row)) result[row - startRow] = severities.UNKNOWN;
    else if (!state.leadHours) result[row - startRow] = sections.servedLevel[row];
    else result[row - startRow] = Math.max(severities[getHourlyLevel(sections.series[row], time)], hasFloor ? sections.minLevel[row] : 0);
  }
  return result;
}

export const listRows = (road) => Array.from({ length: road.end_row - road.start_row }, (_, index) => road.start_row + index);

export function findRow(sections, rows, kilometre) {
  return rows.find((row) => sections.startKm[row] <= kilometre && kilometre < sections.endKm[row]) ?? rows.find((row) => sections.endKm[row] === kilometre);
}

/** Return a road's adjoining sections of one level at the slider's time, as { level, direction, startKm, endKm, rows }. */
export function listStretches(sections, road) {
  const severities = getDisplayedSeverities(sections, road.start_row, road.end_row);
  const stretches = [];
  for (const row of listRows(road)) {
    const [level, direction] = [state.live.levels[severities[row - road.start_row]], DIRECTIONS[sections.direction[row]]];
    const last = stretches.at(-1);
    if (last?.level !== level || last.direction !== direction || last.endKm !== sections.startKm[row]) {
      stretches.push({ level, direction, startKm: sections.startKm[row], rows: [] });
    }
    stretches.at(-1).endKm = sections.endKm[row];
    stretches.at(-1).rows.push(row);
  }
  return stretches;
}
