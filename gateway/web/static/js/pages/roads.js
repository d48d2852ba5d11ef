// Each road's chart of kilometre against hour, with its stretches at risk and its stations. Only the charts near the viewport are drawn.

import { useApiQuery } from "../api.js";
import { Icon, LevelBadge, StaleNotice, getStationUrl } from "../components.js";
import { openResponseTimeDialog, openSaltingDialog } from "../dialogs.js";
import { formatKilometre, formatPercent, formatPeriod, formatShortTime, formatStartTime, formatTemperature, getDisplayName, t } from "../i18n.js";
import { LevelSymbol, findRiskPeriod, getDisplayedForecast, getDisplayedTime, getHighestLevel, getSeverity, groupByRoad, groupItems } from "../levels.js";
import { ChartLegend, RoadChart, getChartHeightPx } from "../roads/road_chart.js";
import { RouteCard } from "../roads/route.js";
import { SectionDetail, describeRow, formatRange } from "../roads/section_detail.js";
import { DIRECTIONS, findRow, isSectionValid, listRows, listStretches, useSections } from "../roads/sections.js";
import { updateQuery } from "../router.js";
import { normaliseSearchText } from "../search.js";
import { LeadTimeSlider } from "../slider.js";
import { MINUTE_MS, html, state, useEffect, useMemo, useRef, useState } from "../state.js";

const RESPONSE_TIME_REFRESH_MS = 5000; // another officer may change one
const INITIAL_ROAD_COUNT = 20;
const MAX_LISTED_STRETCHES = 6;
const MAX_NAMED_SECTIONS = 3; // a stretch of more sections is not named after a structure in it

export function RoadsPage({ query }) {
  const { sections, result } = useSections();
  const { data: responseTimes } = useApiQuery("sections/response-times", {}, Math.floor(Date.now() / RESPONSE_TIME_REFRESH_MS));
  const [search, selectedKey] = [query.get("search") ?? "", query.get("road")];
  const roads = useMemo(() => listRoads(sections), [sections, state.stations]);
  const found = roads.filter((road) => normaliseSearchText(road.name).includes(normaliseSearchText(search.trim())));
  const shown = found.filter((road, index) => query.has("all") || index < INITIAL_ROAD_COUNT || road.key === selectedKey);
  const selection = { kilometre: Number(query.get("km") ?? NaN), direction: query.get("direction") };
  const renderRoad = (road) =>
    html`<${RoadCard} key=${road.key} ...${{ road, sections }} responseMin=${responseTimes?.[road.key]} selection=${road.key === selectedKey ? selection : null} />`;
  return html`<main class="roads">
    <h1 class="visually-hidden">${t("page.roads")}</h1>
    <div class="card sticky"><${LeadTimeSlider} /></div>
    <${StaleNotice} result=${result} />
    ${sections.count > 0 && html`<${RouteCard} ...${{ sections, query }} />`}
    ${roads.length > 0 &&
    html`<div class="road-tools">
      <input type="search" value=${search} aria-label=${t("road.search")} placeholder=${t("road.search")} onInput=${(event) => updateQuery({ search: event.target.value })} />
      <${ChartLegend} />
    </div>`}
    ${shown.map(renderRoad)}
    ${shown.length < found.length && html`<button onClick=${() => updateQuery({ all: 1 })}>${t("road.show_all", { count: found.length })}</button>`}
    ${!found.length && html`<p class="empty">${t(roads.length ? "road.none_found" : "stations.none")}</p>`}
  </main>`;
}

/** Return { key, name, stations, sectioned } for each road that has a station or sections, the most severe now first. */
function listRoads(sections) {
  const roads = new Map(sections.roads.map((road) => [road.key, { key: road.key, name: road.name, stations: [], sectioned: road }]));
  for (const [name, stations] of groupByRoad(state.stations)) {
    const key = stations[0].route_key;
    roads.set(key, { key, name, ...roads.get(key), stations });
  }
  const rankRoad = ({ stations, sectioned }) => {
    const severities = sectioned ? sections.servedLevel.subarray(sectioned.start_row, sectioned.end_row) : [];
    return [...severities, ...stations.map((station) => getSeverity(station.level))].reduce((a, b) => Math.max(a, b), 0);
  };
  const ranked = [...roads.values()].map((road) => ({ ...road, severity: rankRoad(road) }));
  return ranked.sort((a, b) => b.severity - a.severity || b.stations.length - a.stations.length);
}

/** Return the times from which each station and section is likely to be slippery, and whether an active run covers it. */
function listOnsets({ stations, sectioned }, sections, runs) {
  const isSalted = (startKm, endKm, direction) =>
    (direction === "both" ? DIRECTIONS.slice(1) : [direction]).every((carriageway) =>
      runs.some((run) => run.has_kilometres && ["both", carriageway].includes(run.direction) && (run.from_km ?? -Infinity) <= startKm && endKm <= (run.to_km ?? Infinity)),
    );
  const onsets = stations.map((station) => ({ time: station.series?.likelyAt, isSalted: runs.some((run) => run.station_ids.includes(station.id)) }));
  for (const row of sectioned ? listRows(sectioned).filter((other) => isSectionValid(sections, other)) : []) {
    onsets.push({ time: sections.series[row].likelyAt, isSalted: isSalted(sections.startKm[row], sections.endKm[row], DIRECTIONS[sections.direction[row]]) });
  }
  return onsets.filter(({ time }) => time).sort((a, b) => a.time - b.time);
}

function RoadCard({ road, sections, responseMin, selection }) {
  const { sectioned } = road;
  const cardRef = useRef();
  const [isNearViewport, setIsNearViewport] = useState(false);
  useEffect(() => {
    if (selection && sectioned) cardRef.current.scrollIntoView({ block: "start" });
  }, [Boolean(sectioned)]);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setIsNearViewport(entries.at(-1).isIntersecting), { rootMargin: "200px" });
    observer.observe(cardRef.current);
    return () => observer.disconnect();
  }, []);
  // A card out of view keeps its content while the slider moves, and catches up before it is seen.
  const content = useMemo(
    () => html`<${RoadContent} ...${{ road, sections, responseMin, selection, isNearViewport }} />`,
    [road, responseMin, selection, isNearViewport && state.leadHours, state.live, state.now, state.language, state.theme],
  );
  return html`<section class="card road" ref=${cardRef}>${content}</section>`;
}

function RoadContent({ road, sections, responseMin, selection, isNearViewport }) {
  const { name, stations, sectioned } = road;
  const spellings = new Set([name, ...stations.map((station) => station.route)]);
  const runs = state.live.runs.filter((run) => spellings.has(run.road));
  const onsets = useMemo(() => listOnsets(road, sections, runs), [road, state.live]);
  const untreatedAt = onsets.find(({ isSalted }) => !isSalted)?.time;
  const stretches = sectioned ? listStretches(sections, sectioned) : [];
  const levels = [...stations.map(getDisplayedForecast), ...stretches].map(({ level }) => level);
  const lowestTempsC = stations.map((station) => station.outlook?.lowest_surface_temp_c).filter((value) => value != null);
  return html`<header>
      <h2>${name}</h2>
      <${LevelBadge} level=${getHighestLevel(levels)} />
      <dl class="inline">
        ${onsets.length > 0 && html`<div><dt>${t("col.likely_from")}</dt><dd>${formatStartTime(onsets[0].time)}</dd></div>`}
        ${untreatedAt && responseMin != null && html`<div><dt>${t("road.leave_by")}</dt><dd>${formatStartTime(untreatedAt - responseMin * MINUTE_MS)}</dd></div>`}
        ${lowestTempsC.length > 0 && html`<div><dt>${t("road.lowest")}</dt><dd>${formatTemperature(Math.min(...lowestTempsC))}</dd></div>`}
      </dl>
      <div class="toolbar">
        ${responseMin != null &&
        html`<button class="flat" onClick=${() => openResponseTimeDialog({ road: name, response_min: responseMin })}>${t("response.value", { minutes: responseMin })}</button>`}
        <button onClick=${() => openSaltingDialog(name)}><${Icon} name="truck" />${t("salt.log")}</button>
      </div>
    </header>
    ${runs.length > 0 && html`<p class="road-runs">${runs.map(renderRun)}</p>`}
    ${sectioned && html`<${Carriageways} ...${{ road, sections, selection, isNearViewport }} />`}
    ${sectioned && html`<${StretchList} ...${{ road, sections, stretches }} />`}
    ${stations.length > 0 && html`<ul class="road-stations">${stations.map(renderStation)}</ul>`}
    ${sectioned?.chainage_source === "length" && html`<p class="hint">${t("road.chainage_measured")}</p>`}`;
}

const selectSection = (road, direction, kilometre) => ({ road: road.key, direction: direction === "both" ? null : direction, km: String(kilometre) });

function Carriageways({ road, sections, selection, isNearViewport }) {
  const renderCarriageway = ([direction, rows]) => {
    const selectedRow = selection && (selection.direction ?? "both") === direction ? findRow(sections, rows, selection.kilometre) : undefined;
    const handleSelect = (kilometre, leadHours = state.leadHours) => updateQuery({ ...selectSection(road, direction, kilometre), lead: leadHours || null });
    return html`<div key=${direction}>
      ${direction !== "both" && html`<h3>${t(`run.direction.${direction}`)}</h3>`}
      ${isNearViewport
        ? html`<${RoadChart} ...${{ sections, rows }} stations=${road.stations} label=${t("road.chart", { road: road.name })}
            selectedKm=${selectedRow === undefined ? null : selection.kilometre} onSelect=${handleSelect} />`
        : html`<div class="road-chart" style=${{ height: `${getChartHeightPx(sections.hourCount)}px` }}></div>`}
      ${selectedRow !== undefined &&
      html`<${SectionDetail} sections=${sections} road=${road} row=${selectedRow} onClose=${() => updateQuery({ road: null, direction: null, km: null })} />`}
    </div>`;
  };
  return [...groupItems(listRows(road.sectioned), (row) => DIRECTIONS[sections.direction[row]])].map(renderCarriageway);
}

/** The stretches that are not clear at the slider's time, worst first. Each spans its sections' risk periods, and selects the earliest. */
function StretchList({ road, sections, stretches }) {
  const [maxCount, setMaxCount] = useState(MAX_LISTED_STRETCHES);
  const findPeriod = (row) => (isSectionValid(sections, row) ? findRiskPeriod(sections.series[row], getDisplayedTime()) : undefined);
  const describeStretch = (stretch) => {
    const entries = stretch.rows.map((row) => ({ row, ...findPeriod(row) })).filter(({ start }) => start);
    if (!entries.length) return { ...stretch, row: stretch.rows[0] };
    const first = entries.reduce((a, b) => (b.start < a.start ? b : a));
    const last = entries.reduce((a, b) => (b.end > a.end ? b : a));
    return { ...stretch, row: first.row, period: { ...last, start: first.start } };
  };
  const atRisk = stretches.filter(({ level }) => level !== "CLEAR").map(describeStretch);
  atRisk.sort((a, b) => getSeverity(b.level) - getSeverity(a.level) || a.period?.start - b.period?.start || 0);
  const renderStretch = ({ level, direction, startKm, endKm, rows, row, period }) => html`<li>
    <button class="flat" onClick=${() => updateQuery(selectSection(road, direction, sections.startKm[row]))}>
      <${LevelBadge} level=${level} />
      <b>${formatRange(startKm, endKm)}</b>
      ${direction !== "both" && html`<span>${t(`run.direction.${direction}`)}</span>`}
      ${rows.length <= MAX_NAMED_SECTIONS && html`<span>${describeRow(sections, row)}</span>`}
      ${period && html`<span>${formatPeriod(period)}</span>`}
    </button>
  </li>`;
  if (!atRisk.length) return null;
  return html`<ul class="road-stretches">
    ${atRisk.slice(0, maxCount).map(renderStretch)}
    ${atRisk.length > maxCount &&
    html`<li class="more"><button class="flat" onClick=${() => setMaxCount(Infinity)}>${t("more", { count: atRisk.length - maxCount })}</button></li>`}
  </ul>`;
}

function renderRun(run) {
  return html`<span class="tag success">${t("road.salted", { location: run.location[state.language], time: formatShortTime(run.quiet_until) })}</span>`;
}

/** Stations are listed, not labelled along the road, so that no label is cut or can be taken for a neighbour's. */
function renderStation(station) {
  const { level, surfaceTempC, probability, isEstimated } = getDisplayedForecast(station);
  return html`<li key=${station.id}>
    <a href=${getStationUrl(station.id)}>
      <${LevelSymbol} level=${level} />
      <span class="visually-hidden">${t(`level.${level}`)}</span>
      <span>${getDisplayName(station)} <small>${formatKilometre(station.kilometre)}</small></span>
      <b>${isEstimated && surfaceTempC != null && "≈"}${formatTemperature(surfaceTempC)}${probability != null && html` <small>${formatPercent(probability)}</small>`}</b>
    </a>
  </li>`;
}
