// The home page. The counts, the map, the table and its files all show one selection of stations at the slider's time.

import { AlertPanel } from "../alerts.js";
import { Card, Icon, Probability, StationLink, Table } from "../components.js";
import { ExportButton, toDate } from "../export.js";
import {
  MISSING_VALUE, describeMissingData, describeRule, formatDayTime, formatDuration, formatKilometre, formatStartTime, formatTemperature,
  getDisplayName, t,
} from "../i18n.js";
import { LEGEND_LEVELS, LevelSymbol, getDisplayedForecast, getDisplayedTime, getSeverity } from "../levels.js";
import { NetworkMap } from "../map.js";
import { updateQuery } from "../router.js";
import { searchStations } from "../search.js";
import { LeadTimeSlider } from "../slider.js";
import { MINUTE_MS, html, state, useMemo } from "../state.js";

const INITIAL_ROW_COUNT = 50;
const NOTABLE_DATA_AGE_MS = 45 * MINUTE_MS;

export function OverviewPage({ query }) {
  const { stations, leadHours } = state;
  const searchText = query.get("search") ?? "";
  const levelFilter = LEGEND_LEVELS.includes(query.get("level")) ? query.get("level") : null;
  const foundStations = useMemo(() => searchStations(stations, searchText), [stations, searchText]);
  const foundRows = useMemo(() => rankStations(foundStations), [foundStations, leadHours]);
  const rows = useMemo(() => foundRows.filter((row) => !levelFilter || row.level === levelFilter), [foundRows, levelFilter]);
  const selectedStations = useMemo(() => (levelFilter ? rows.map((row) => row.station) : foundStations), [levelFilter && rows, foundStations]);
  // The alerts do not depend on the slider, so moving it does not render them again.
  const alertPanel = useMemo(() => html`<${AlertPanel} />`, [state.live, state.now, state.language]);
  if (!stations.length) return html`<${EmptyNetwork} />`;
  return html`<main class="overview">
    <h1 class="visually-hidden">${t("page.overview")}</h1>
    <${LevelCounts} rows=${foundRows} levelFilter=${levelFilter} />
    ${alertPanel}
    <div class="card time-card"><${LeadTimeSlider} stations=${foundStations} /></div>
    <section class="card map-card"><${NetworkMap} ...${{ selectedStations, searchText, levelFilter }} /></section>
    <${StationTable} rows=${rows} query=${query} />
  </main>`;
}

function EmptyNetwork() {
  return html`<main>
    <section class="card empty">
      <h1>${t("stations.none.title")}</h1>
      <p>${t("stations.none.hint")}</p>
      <p><code>roadice import exports/ --stations stations.csv</code></p>
    </section>
  </main>`;
}

/** Return each station with its displayed forecast: the highest level first, then the earliest risk. */
function rankStations(stations) {
  const time = getDisplayedTime();
  const getStart = (row) => Math.max(time, row.riskFrom ?? Number.MAX_SAFE_INTEGER);
  const rows = stations.map((station) => ({ station, ...getDisplayedForecast(station) }));
  return rows.sort((a, b) => getSeverity(b.level) - getSeverity(a.level) || getStart(a) - getStart(b));
}

function LevelCounts({ rows, levelFilter }) {
  const renderTile = (level) => {
    const count = rows.filter((row) => row.level === level).length;
    const isSelected = levelFilter === level;
    const toggleFilter = () => updateQuery({ level: isSelected ? null : level });
    const meaningKey = state.leadHours && ["CLEAR", "UNKNOWN"].includes(level) ? `meaning.${level}.ahead` : `meaning.${level}`;
    return html`<button class="tile ${level} ${count ? "" : "zero"}" aria-pressed=${isSelected} onClick=${toggleFilter}>
      <${LevelSymbol} level=${level} /><b>${count}</b>
      <span><strong>${t(`level.${level}`)}</strong><small>${t(meaningKey)}</small></span>
    </button>`;
  };
  return html`<div class="level-counts">${LEGEND_LEVELS.map(renderTile)}</div>`;
}

function StationTable({ rows, query }) {
  const { leadHours } = state;
  const rowLimit = Math.max(INITIAL_ROW_COUNT, Number(query.get("rows")) || 0);
  const exportProps = { fileStem: "risk", items: rows, toRecord };
  const toolbar = html`<${ExportButton} ...${exportProps} /><${ExportButton} format="GeoJSON" ...${exportProps} />`;
  const heading = leadHours ? t("stations.title.at", { time: formatDayTime(getDisplayedTime()) }) : t("stations.title");
  const title = html`${heading} <small>${rows.length} / ${state.stations.length}</small>`;
  const hiddenCount = rows.length - rowLimit;
  const moreButton =
    hiddenCount > 0 &&
    html`<button class="flat more" onClick=${() => updateQuery({ rows: 2 * rowLimit })}>${t("stations.more", { count: hiddenCount })}</button>`;
  const valueColumns = leadHours ? [">during_hour"] : [">lowest", ">in_2h", ">in_6h", ">in_12h"];
  return html`<${Card} className="stations ${leadHours ? "future" : "present"}" title=${title} toolbar=${toolbar}>
    <div class="search">
      <${Icon} name="search" />
      <input type="search" placeholder=${t("search")} aria-label=${t("search")} value=${query.get("search") ?? ""}
        onInput=${(event) => updateQuery({ search: event.target.value })} />
      <small>${t("stations.probability")}</small>
    </div>
    <${Table} columns=${["station", "likely_from", ">surface"].concat(valueColumns)} footer=${moreButton}>
      ${rows.slice(0, rowLimit).map((row) => html`<${StationRow} key=${row.station.id} row=${row} valueCount=${valueColumns.length + 2} />`)}
    <//>
    ${!rows.length && html`<p class="empty">${t("stations.no_match")}</p>`}
  <//>`;
}

function StationRow({ row, valueCount }) {
  const { station, level, rule } = row;
  const locationParts = [station.road, formatKilometre(station.kilometre), !station.has_position && t("position.unknown")];
  const dataAgeMs = state.now - Date.parse(station.observed_at);
  const missingText = () => (station.outlook ? t("no_data.horizon") : describeMissingData(station, state.now));
  return html`<tr class=${level}>
    <td title=${getDisplayName(station)}>
      <span role="img" aria-label=${t(`level.${level}`)}><${LevelSymbol} level=${level} /></span>
      <${StationLink} station=${station} />
      <small>
        ${station.health === "degraded" && html`<span class="overdue">${t("health.degraded")} · </span>`}
        ${locationParts.filter(Boolean).join(" · ")}
      </small>
      ${station.outlook && dataAgeMs > NOTABLE_DATA_AGE_MS &&
      html`<small class="overdue">${t("data_age", { age: formatDuration(dataAgeMs) })}</small>`}
      ${rule && html`<small class="rule">${describeRule(rule)}</small>`}
    </td>
    ${level === "UNKNOWN" ? html`<td colspan=${valueCount} class="no-data">${missingText()}</td>` : renderValueCells(row)}
  </tr>`;
}

function renderValueCells({ station: { outlook }, level, riskFrom, surfaceTempC, surfaceState, isEstimated, probability }) {
  const isFreezing = (outlook.lowest_surface_temp_c ?? Infinity) <= 0;
  const probabilities = state.leadHours ? [probability] : [outlook.slippery_2h, outlook.slippery_6h, outlook.slippery_12h];
  const formatStart = state.leadHours ? formatDayTime : formatStartTime;
  return html`<td class=${level === "CLEAR" ? "later" : "strong"}>${riskFrom ? formatStart(riskFrom) : MISSING_VALUE}</td>
    <td class="num" title=${isEstimated ? t("note.estimated") : ""}>
      ${isEstimated && "≈"}${formatTemperature(surfaceTempC)}<small>${surfaceState && t(`state.${surfaceState}`)}</small>
    </td>
    ${!state.leadHours && html`<td class="num ${isFreezing ? "freezing" : ""}">${formatTemperature(outlook.lowest_surface_temp_c)}</td>`}
    ${probabilities.map((value) => html`<td class="num"><${Probability} value=${value} /></td>`)}`;
}

function toRecord({ station, level, rule, riskFrom, surfaceTempC, surfaceState, isEstimated, probability }) {
  const { id, name, road, kilometre, latitude, longitude, health } = station;
  const outlook = station.outlook ?? {};
  const presentValues = {
    lowest_surface_temp_c: outlook.lowest_surface_temp_c,
    slippery_2h: outlook.slippery_2h,
    slippery_6h: outlook.slippery_6h,
    slippery_12h: outlook.slippery_12h,
  };
  return {
    ...{ id, name, road, kilometre, latitude, longitude, time: toDate(getDisplayedTime()), level, rule, risk_from: toDate(riskFrom) },
    surface_temp_c: surfaceTempC == null ? null : Number(surfaceTempC.toFixed(2)),
    surface_state: surfaceState,
    estimated: isEstimated,
    ...(state.leadHours ? { slippery_during_hour: probability } : presentValues),
    ...{ health, observed_at: toDate(station.observed_at), issued_at: toDate(station.issued_at), exercise: state.live.exercise },
  };
}
