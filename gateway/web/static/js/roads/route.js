// What a drive along one road will be like for a departure time. The URL holds the request.

import { useApiQuery } from "../api.js";
import { Placeholder, StaleNotice, Table } from "../components.js";
import { formatDayTime, formatNumber, formatPercent, formatTime, t } from "../i18n.js";
import { LevelSymbol } from "../levels.js";
import { updateQuery } from "../router.js";
import { html } from "../state.js";
import { describeStructure, formatEstimate, formatRange } from "./section_detail.js";

const CONDITION_LEVELS = { clear: "CLEAR", unknown: "UNKNOWN", slippery: "RED" };

export function RouteCard({ sections, query }) {
  const { route: road, from, to, depart, speed } = Object.fromEntries(query);
  const rows = sections.roads.find(({ name }) => name === road);
  const leg = rows ? [road, from || sections.startKm[rows.start_row], to || sections.endKm[rows.end_row - 1]].join(":") : road;
  const result = useApiQuery(road ? "route" : null, { leg, depart, speed_kmh: speed }, sections);
  const handleSubmit = (event) => {
    event.preventDefault();
    updateQuery(Object.fromEntries(new FormData(event.target)), { push: true });
  };
  return html`<details class="card route" open=${Boolean(road)}>
    <summary>${t("route.title")}</summary>
    <form key=${[road, from, to, depart, speed].join()} onSubmit=${handleSubmit}>
      <label>${t("col.road")}<select name="route">${sections.roads.map(({ name }) => html`<option value=${name} defaultSelected=${name === road}>${name}</option>`)}</select></label>
      <label>${t("field.from_km")}<input name="from" defaultValue=${from} placeholder=${t("route.road_start")} /></label>
      <label>${t("field.to_km")}<input name="to" defaultValue=${to} placeholder=${t("route.road_end")} /></label>
      <label>${t("route.depart")}<input name="depart" type="time" defaultValue=${depart} /></label>
      <label>${t("route.speed")}<input name="speed" type="number" min="5" max="200" defaultValue=${speed ?? 70} /></label>
      <button class="primary">${t("route.show")}</button>
    </form>
    <${StaleNotice} result=${result} />
    ${road && (result.data ? html`<${RouteResult} route=${result.data} />` : html`<${Placeholder} error=${result.error} />`)}
  </details>`;
}

function RouteResult({ route }) {
  const clearTimes = route.alternatives.filter((other) => !other.slippery_km && !other.unknown_km).map((other) => Date.parse(other.depart_at));
  const departure = Date.parse(route.depart_at);
  const alternatives = [clearTimes.findLast((time) => time < departure), clearTimes.find((time) => time > departure)].filter(Boolean);
  const [length, slippery, unknown] = [route.length_km, route.slippery_km, route.unknown_km].map((km) => formatNumber(km));
  const renderStretch = (stretch) => html`<tr>
    <td>${formatTime(stretch.enter_at)}</td>
    <td>${formatRange(stretch.from_km, stretch.to_km)}<small>${describeStructure(stretch.structure, stretch.name)}</small></td>
    <td><span class="badge"><${LevelSymbol} level=${CONDITION_LEVELS[stretch.condition]} />${t(`route.condition.${stretch.condition}`)}</span></td>
    <td class="num">${formatPercent(stretch.slippery)}</td>
    <td>${formatEstimate(stretch)}</td>
  </tr>`;
  return html`<p role="status">
      <b>${t("route.summary", { depart: formatDayTime(route.depart_at), arrive: formatTime(route.arrive_at), length, slippery, unknown })}</b>
      ${" "}${route.slippery_km > 0 && alternatives.length > 0 && t("route.alternatives", { times: alternatives.map(formatDayTime).join(t("comma")) })}
    </p>
    <${Table} columns=${["route_time", "route_stretch", "route_condition", ">route_probability", "route_surface"]}>${route.stretches.map(renderStretch)}<//>`;
}
