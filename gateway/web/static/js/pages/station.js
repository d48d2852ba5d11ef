// One station: its current forecast or, with `at` in the query, what was served at that time beside the later readings.

import { useApiQuery } from "../api.js";
import { BaselineCard } from "../baselines.js";
import { HISTORY_HOURS, ProbabilityChart, TemperatureChart, summariseReading } from "../charts.js";
import { Card, DownloadButton, Icon, Placeholder, Probability, StaleNotice, StationLink, Table, getStationUrl } from "../components.js";
import {
  MISSING_VALUE, TIME_INPUT, formatDateTime, formatDayTime, formatInputTime, formatKilometre, formatNumber, formatPercent, formatShortTime,
  formatTemperature, formatTime, getDisplayName, parseInputTime, t,
} from "../i18n.js";
import { RiskSummary } from "../risk_summary.js";
import { SensorsCard, isStationOverdue } from "../sensors.js";
import { WeatherNote, describeWeatherRun } from "../slider.js";
import { HOUR_MS, MINUTE_MS, html, state } from "../state.js";

const RECENT_READING_COUNT = 8;
const NO_READINGS = [];

export function StationPage({ query }) {
  const id = query.get("id");
  const at = /^\d{4}-/.test(query.get("at")) && Date.parse(query.get("at")) ? query.get("at") : null;
  const currentRisk = state.stationsById.get(id);
  const version = `${currentRisk?.issued_at} ${currentRisk?.observed_at} ${currentRisk?.level}`;
  const minutelyVersion = `${version} ${Math.floor(state.now / MINUTE_MS)}`;
  const isLive = !at && Boolean(currentRisk);
  const forecastResult = useApiQuery("forecast", { station: id, at }, version);
  const { error } = forecastResult;
  const forecast = error?.status === 404 ? undefined : forecastResult.data;
  const timeRange = at && forecast && { start: addMinutes(forecast.as_of, -60 * HISTORY_HOURS), end: addMinutes(forecast.as_of, forecast.horizon_min) };
  const historyResult = useApiQuery(isLive || timeRange ? "history" : null, { station: id, ...timeRange }, version);
  const sensors = useApiQuery(isLive ? "sensors" : null, { station: id }, minutelyVersion).data;
  const scores = useApiQuery(isLive ? "scorecard" : null, { station: id }, version).data;
  const baselines = useApiQuery(isLive ? "opinions" : null, { station: id }, minutelyVersion).data;
  const readings = historyResult.data?.readings ?? NO_READINGS;
  const risk = at ? forecast?.risk : currentRisk;
  const station = risk ?? currentRisk ?? { id, name: error?.values?.name };
  return html`<main class="station">
    <div class="heading">
      <a class="button flat" href="#" aria-label=${t("page.overview")}><${Icon} name="back" /></a>
      <div><h1>${getDisplayName(station)}</h1>${station.route && html`<p>${describeLocation(station)}</p>`}</div>
      <form class="toolbar" key=${`${id} ${at}`} onSubmit=${(event) => openPastForecast(event, id)}>
        <input name="at" ...${TIME_INPUT} required aria-label=${t("archive.show")} defaultValue=${formatInputTime(at ?? state.now - HOUR_MS)} />
        <button>${t("archive.show")}</button>
      </form>
    </div>
    ${at &&
    html`<p class="archive-banner">
      ${t("archive.banner", { time: formatDateTime(at) })} ${forecast?.exact === false && t("look_back.inexact")}
      ${" "}<a href=${getStationUrl(id)}>${t("slider.reset")}</a>
    </p>`}
    ${forecast && html`<${StaleNotice} result=${error ? forecastResult : historyResult} />`}
    ${risk && html`<${RiskSummary} ...${{ risk, forecast }} now=${at ? Date.parse(at) : state.now} isOverdue=${!at && isStationOverdue(sensors)} />`}
    ${forecast && risk
      ? html`<div class="column">
            <${Card} title=${t("chart.temperature")} toolbar=${html`<${WeatherNote} stations=${[forecast.risk]} />`}>
              ${!historyResult.data && historyResult.error && html`<p class="notice">${t("readings.failed")}</p>`}
              <${TemperatureChart} forecast=${forecast} readings=${readings} />
            <//>
            ${forecast.hourly && html`<${ProbabilityCard} forecast=${forecast} /><${HourlyCard} forecast=${forecast} />`}
            ${!at && html`<${ReadingsCard} id=${id} result=${historyResult} />`}
          </div>
          <div class="column">
            <${SensorsCard} risk=${risk} sensors=${at ? undefined : sensors} />
            <${ProvenanceCard} forecast=${forecast} />
            ${!at && scores && html`<${ScoresCard} scores=${scores} />`}
            ${!at && baselines?.length > 0 && html`<${BaselineCard} baselines=${baselines} />`}
          </div>`
      : html`<div class="card"><${Placeholder} error=${error} /></div>`}
  </main>`;
}

const addMinutes = (time, minutes) => new Date(Date.parse(time) + minutes * MINUTE_MS).toISOString();

function openPastForecast(event, id) {
  event.preventDefault();
  location.hash = getStationUrl(id, parseInputTime(new FormData(event.target).get("at")));
}

function describeLocation({ id, road, direction, kilometre, structure, is_portal: isPortal, depot, height_m: height, has_position: hasPosition }) {
  const structures = [structure === "bridge" && t("bridge"), isPortal && t("detail.is_portal")];
  const parts = [road, direction, formatKilometre(kilometre), ...structures, depot, height != null && t("unit.height", { height }), id];
  return [...parts, !hasPosition && t("position.unknown")].filter(Boolean).join(" · ");
}

function ProbabilityCard({ forecast }) {
  const thresholdLabel = html`<small>${t("threshold", { probability: formatPercent(forecast.threshold, 0) })}</small>`;
  return html`<${Card} title=${t("chart.probability")} toolbar=${thresholdLabel}><${ProbabilityChart} forecast=${forecast} /><//>`;
}

function HourlyCard({ forecast: { hourly, threshold } }) {
  const renderHour = (surfaceState, index) => {
    const start = Date.parse(hourly.start) + index * HOUR_MS;
    const tempC = hourly.surface_temp_c[index];
    return html`<tr>
      <td>${formatDayTime(start)}–${formatTime(start + HOUR_MS)}</td>
      <td class="num ${tempC != null && tempC <= 0 ? "freezing" : ""}">${formatTemperature(tempC)}</td>
      <td>${surfaceState ? t(`state.${surfaceState}`) : MISSING_VALUE}</td>
      ${[hourly.slippery, hourly.ice].map((series) => html`<td class="num"><${Probability} value=${series[index]} threshold=${threshold} /></td>`)}
      ${[hourly.rain_mm, hourly.snow_mm].map((series) => html`<td class="num">${formatNumber(series[index])}</td>`)}
    </tr>`;
  };
  return html`<${Card} className="hours RED" title=${t("hours.title")}>
    <${Table} columns=${["time", ">surface", "state", ">slippery_short", ">ice_short", ">rain_mm", ">snow_mm"]}>${hourly.surface_state.map(renderHour)}<//>
  <//>`;
}

function ReadingsCard({ id, result: { data, error } }) {
  const toolbar = html`<${DownloadButton} path="history.csv" query=${{ station: id }} />`;
  return html`<${Card} className="readings" title=${t("readings.title")} toolbar=${toolbar}>
    ${data
      ? html`<${Table} columns=${["time", ">surface", "state", ">air", ">dew", "precipitation", ">wind", "flags"]}>
          ${data.readings.slice(-RECENT_READING_COUNT).reverse().map(renderReading)}
        <//>`
      : html`<${Placeholder} error=${error} />`}
  <//>`;
}

function renderReading(reading) {
  const { surfaceTempC, surfaceState, airTempC, dewPointC, precipitation, windSpeedMs } = summariseReading(reading);
  const flags = Object.entries(reading.flags).map(([quantity, flag]) => `${t(`quantity.${quantity}`)}: ${t(`fault.${flag}`)}`);
  return html`<tr>
    <td>${formatShortTime(reading.at)}</td>
    <td class="num">${formatTemperature(surfaceTempC)}</td><td>${surfaceState ? t(`state.${surfaceState}`) : MISSING_VALUE}</td>
    <td class="num">${formatTemperature(airTempC)}</td><td class="num">${formatTemperature(dewPointC)}</td>
    <td>${precipitation ? t(`precipitation.${precipitation}`) : MISSING_VALUE}</td><td class="num">${formatNumber(windSpeedMs)}</td>
    <td><small>${flags.join("; ")}</small></td>
  </tr>`;
}

function ProvenanceCard({ forecast: { risk, donors, site_physics: physics, model_trained_at: trainedAt } }) {
  const renderDonor = ({ station_id: id, weight }) =>
    html`<dt><${StationLink} station=${state.stationsById.get(id) ?? { id }} /></dt><dd>${formatPercent(weight)}</dd>`;
  const renderParameter = ([name, value]) => html`<dt>${t(`physics.${name}`)}</dt><dd>${formatPercent(value)}</dd>`;
  return html`<${Card} className="provenance" title=${t("provenance.title")}>
    <dl class="properties">
      <dt>${t("provenance.issued")}</dt><dd>${formatDateTime(risk.issued_at)}</dd>
      <dt>${t("provenance.weather")}</dt><dd>${risk.outlook?.weather_run ? describeWeatherRun(risk.outlook.weather_run) : MISSING_VALUE}</dd>
      <dt>${t("provenance.basis")}</dt><dd>${risk.basis ? t(`basis.${risk.basis}`) : MISSING_VALUE}</dd>
      <dt>${t("provenance.version")}</dt><dd>${risk.model_version || MISSING_VALUE}</dd>
      <dt>${t("provenance.trained")}</dt><dd>${formatDateTime(trainedAt)}</dd>
    </dl>
    ${physics && html`<h3>${t("provenance.physics")}</h3><dl class="properties">${Object.entries(physics).map(renderParameter)}</dl>`}
    ${donors.length > 0 && html`<h3>${t("provenance.donors")}</h3><dl class="properties">${donors.map(renderDonor)}</dl>`}
    ${risk.outlook?.ice_derived && html`<p class="hint">${t("note.ice_derived")}</p>`}
  <//>`;
}

function ScoresCard({ scores }) {
  const renderScore = (score) => html`<tr>
    <td>${t("unit.hours", { hours: score.lead_min / 60 })}</td>
    <td class="num strong">${formatNumber(score.mae_c, 2)}</td><td class="num">${formatNumber(score.persistence_mae_c, 2)}</td>
    <td class="num">${formatPercent(score.band_share)}</td><td class="num">${score.cases}</td>
  </tr>`;
  return html`<${Card} className="scores" title=${t("scores.title")}>
    ${scores.some((score) => score.cases)
      ? html`<${Table} columns=${["lead", ">error", ">persistence", ">coverage", ">cases"]}>${scores.map(renderScore)}<//>
          <p class="hint">${t("scores.hint")}</p>`
      : html`<p class="empty">${t("scores.none")}</p>`}
  <//>`;
}
