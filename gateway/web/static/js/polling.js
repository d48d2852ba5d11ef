// Polls /live into the state. Forecasts also expire here, so that a disconnected page turns UNKNOWN instead of looking safe.

import { getJson } from "./api.js";
import { buildSeries, getSeverity } from "./levels.js";
import { state, updateState } from "./state.js";

const POLL_INTERVAL_MS = 2000;
const receivedStations = new Map();
const receivedHours = new Map();
let stationOrder = [];
let lastResponseAt = 0; // by the browser's clock
let pollQueue = Promise.resolve();

/** Poll once. Polls are serialised, so that an old response cannot overwrite a newer one. */
export function refreshState() {
  return (pollQueue = pollQueue.then(pollServer));
}

export async function startPolling() {
  document.addEventListener("visibilitychange", refreshState); // browsers throttle the timers of a hidden tab
  for (;;) {
    await refreshState();
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
}

async function pollServer() {
  let hasChanges = false;
  try {
    const { stations, hours, order, ...live } = await getJson("live", { cursor: state.live?.cursor, hours: true });
    for (const stationHours of hours) receivedHours.set(stationHours.id, stationHours);
    for (const station of stations) {
      const series = station.outlook && buildSeries(station, receivedHours.get(station.id), live.threshold);
      receivedStations.set(station.id, { ...station, series });
    }
    stationOrder = order ?? stationOrder;
    hasChanges = Boolean(order);
    lastResponseAt = Date.now();
    Object.assign(state, { live, now: Date.parse(live.as_of), disconnectedAt: null, isUnauthorized: false });
  } catch (error) {
    const isUnauthorized = error.status === 401;
    if (isUnauthorized && !state.isUnauthorized) state.tokenPrompt = "required";
    state.isUnauthorized = isUnauthorized;
    state.disconnectedAt ??= state.now;
    if (state.live) state.now = state.disconnectedAt + Date.now() - lastResponseAt;
  }
  if (hasChanges || state.stations.some(isExpired)) rebuildStationList();
  updateState();
}

function rebuildStationList() {
  state.stations = stationOrder.map((id) => applyExpiry(receivedStations.get(id))).sort((a, b) => getSeverity(b.level) - getSeverity(a.level));
  state.stationsById = new Map(state.stations.map((station) => [station.id, station]));
  state.dataVersion += 1;
}

function isExpired(station) {
  return station.outlook && Date.parse(station.expires_at) <= state.now;
}

function applyExpiry(station) {
  return isExpired(station) ? { ...station, level: "UNKNOWN", health: "silent", rule: null, outlook: null, series: null } : station;
}
