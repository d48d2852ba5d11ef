// The forecast of one section at the slider's time.

import { useApiQuery } from "../api.js";
import { LevelBadge, Placeholder, StationLink } from "../components.js";
import { formatDayTime, formatKilometre, formatNumber, formatPercent, formatTemperature, t } from "../i18n.js";
import { getDisplayedTime, getHourIndex } from "../levels.js";
import { html, state } from "../state.js";
import { DIRECTIONS, STRUCTURES, getDisplayedSeverities, isSectionValid } from "./sections.js";

export const formatRange = (startKm, endKm) => `${formatKilometre(startKm)} – ${formatKilometre(endKm)}`;
export const describeStructure = (structure, name) => [structure !== "road" && t(`section.structure.${structure}`), name].filter(Boolean).join(" · ");
export const describeRow = (sections, row) => describeStructure(STRUCTURES[sections.structure[row]], sections.names[sections.nameIndex[row]]);

export function formatEstimate({ surface_temp_c: median, surface_temp_p10_c: lower, surface_temp_p90_c: upper }) {
  return median == null ? formatTemperature(null) : t("section.estimate", { median: formatTemperature(median), lower: formatTemperature(lower), upper: formatTemperature(upper) });
}

export function SectionDetail({ sections, road, row, onClose }) {
  const [startKm, endKm, direction] = [sections.startKm[row], sections.endKm[row], DIRECTIONS[sections.direction[row]]];
  const query = { road: road.name, from_km: startKm, to_km: endKm, direction, hours: true };
  const { data, error } = useApiQuery("sections", query, sections);
  const [severity] = getDisplayedSeverities(sections, row, row + 1);
  return html`<div class="section-detail" role="status">
    <p>
      <${LevelBadge} level=${state.live.levels[severity]} />
      <b>${formatRange(startKm, endKm)}</b>
      <span>${describeRow(sections, row)}</span>
      <span>${state.leadHours ? formatDayTime(getDisplayedTime()) : t("now")}</span>
      <button class="flat" onClick=${onClose}>${t("section.close")}</button>
    </p>
    ${!isSectionValid(sections, row) ? html`<p>${t("section.unknown")}</p>` : data ? html`<${SectionValues} response=${data} />` : html`<${Placeholder} error=${error} />`}
  </div>`;
}

function SectionValues({ response }) {
  const [section] = response.sections;
  const hour = getHourIndex(Date.parse(response.issued_at), getDisplayedTime());
  const hourly = Object.fromEntries(Object.entries(section.hourly ?? {}).map(([name, values]) => [name, values[hour]]));
  const station = state.stationsById.get(section.station_id);
  const distance = section.station_distance_km ? t("section.distance", { km: formatNumber(section.station_distance_km) }) : t("section.contains_station");
  return html`<dl>
    <div><dt>${t("section.surface")}</dt><dd>${formatEstimate(state.leadHours ? hourly : section)}</dd></div>
    <div><dt>${t("section.slippery")}</dt><dd>${formatPercent(hourly.slippery)} ${hourly.surface_state && `· ${t(`state.${hourly.surface_state}`)}`}</dd></div>
    ${station && html`<div><dt>${t("section.station")}</dt><dd><${StationLink} station=${station} /> ${distance}</dd></div>`}
    ${section.depot && html`<div><dt>${t("section.depot")}</dt><dd>${section.depot}</dd></div>`}
  </dl>`;
}
