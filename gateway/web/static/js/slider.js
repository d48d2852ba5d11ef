// The slider that selects the displayed time, above a histogram of the stations at risk in each hour.

import { formatDateTime, formatDayTime, formatTime, formatWeekday, t } from "./i18n.js";
import { findRiskPeriod, getDisplayedTime, getHourIndex } from "./levels.js";
import { MAX_LEAD_HOURS, updateQuery } from "./router.js";
import { HOUR_MS, html, state, useMemo } from "./state.js";

const TICK_INTERVAL_HOURS = 12;
const LEADS_HOURS = Array.from({ length: MAX_LEAD_HOURS + 1 }, (_, lead) => lead);

export function LeadTimeSlider({ stations = state.stations }) {
  const { leadHours, now } = state;
  const label = leadHours ? t("slider.ahead", { hours: leadHours }) : t("now");
  const histogram = useMemo(() => html`<${RiskHistogram} stations=${stations} />`, [stations, state.language]);
  const weatherNote = useMemo(() => html`<${WeatherNote} stations=${stations} />`, [stations, state.language]);
  const tickTimes = LEADS_HOURS.filter((lead) => lead % TICK_INTERVAL_HOURS === 0).map((lead) => now + lead * HOUR_MS);
  return html`<div class="slider ${leadHours ? "future" : ""}">
    <output><b>${formatTime(getDisplayedTime())}</b><span>${leadHours > 0 && `${formatWeekday(getDisplayedTime())} · `}${label}</span></output>
    <div class="track">
      ${histogram}
      <input type="range" min="0" max=${MAX_LEAD_HOURS} value=${leadHours} aria-label=${t("slider.label")}
        aria-valuetext=${`${label}, ${formatDayTime(getDisplayedTime())}`}
        onInput=${(event) => updateQuery({ lead: Number(event.target.value) || null })} />
      <div class="ticks">${tickTimes.map((time) => html`<span><i>${formatWeekday(time)} </i>${formatTime(time)}</span>`)}</div>
    </div>
    <button class="flat" disabled=${!leadHours} onClick=${() => updateQuery({ lead: null })}>${t("slider.reset")}</button>
    ${weatherNote}
  </div>`;
}

function RiskHistogram({ stations }) {
  const allSeries = stations.map((station) => station.series).filter(Boolean);
  const renderBar = (lead) => {
    const time = state.now + lead * HOUR_MS;
    const knownSeries = allSeries.filter((series) => series.slippery[getHourIndex(series.issuedAt, time)] != null);
    const riskCount = knownSeries.filter((series) => findRiskPeriod(series, time)?.start <= time).length;
    const share = riskCount && 0.15 + (0.85 * riskCount) / stations.length; // one station of many must stay visible
    return html`<i class=${knownSeries.length ? "" : "unknown"} style=${{ "--share": share }}></i>`;
  };
  return html`<div class="histogram" title=${t("slider.histogram")}>${LEADS_HOURS.map(renderBar)}</div>`;
}

export function describeWeatherRun({ source, run_at: runAt, simulated }) {
  const simulatedKey = source === "simulated" ? "run.simulator" : "run.simulated";
  return t(simulated ? simulatedKey : "run.real", { source, time: formatDateTime(runAt) });
}

/** Names the newest weather run behind the forecasts of `stations`, and says which of them lack one and so end after 12 hours. */
export function WeatherNote({ stations }) {
  const outlooks = stations.map((station) => station.outlook).filter(Boolean);
  if (!outlooks.length) return null;
  const runs = outlooks.map((outlook) => outlook.weather_run).filter(Boolean);
  const newestRuns = new Map(runs.sort((a, b) => a.run_at.localeCompare(b.run_at)).map((run) => [run.source, run]));
  const missingCount = outlooks.length - runs.length;
  return html`<p class="weather-note">
    ${runs.length > 0 && html`<span>${t("run.label", { runs: [...newestRuns.values()].map(describeWeatherRun).join(t("comma")) })}</span>`}
    ${missingCount > 0 && html`<span class="overdue">${t(runs.length ? "run.missing.some" : "run.missing", { count: missingCount })}</span>`}
  </p>`;
}
