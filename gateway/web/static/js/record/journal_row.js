// One journal entry. Each station name links to what was served for that station at the time of the entry.

import { AlertNotices, AlertStretches, describeSaltingRun } from "../alerts.js";
import { StationLinkList } from "../components.js";
import { MISSING_VALUE, formatDateTime, getDisplayName, hasTranslation, t } from "../i18n.js";
import { LevelSymbol } from "../levels.js";
import { html, state } from "../state.js";

const MAX_STATION_LINKS = 6;
const MAX_STRETCHES = 3;
const VALUE_KEY_PREFIXES = { channel: "channel", role: "detail.role", sensor: "quantity", structure: "detail.structure" };

const translateOrKeep = (prefix, name) => (hasTranslation(`${prefix}.${name}`) ? t(`${prefix}.${name}`) : name);
const getStation = (id) => state.stationsById.get(id) ?? { id };
export const describeEventType = (eventType) => translateOrKeep("event", eventType);

export function JournalRow({ entry }) {
  const { at, what: eventType, road, by: author, user } = entry;
  return html`<tr>
    <td>${formatDateTime(at)}</td>
    <td class="strong">${describeEventType(eventType)}</td>
    <td>${road}</td>
    <td class="details">${renderSubject(entry)}<${DetailList} entry=${entry} /></td>
    <td class="author">${author ?? user}${(author || user) && html`<small>${describeVerification(author, user)}</small>`}</td>
  </tr>`;
}

function describeVerification(author, user) {
  if (!user) return t("journal.typed_name");
  if (author && author !== user) return t("journal.signed_in_as", { user });
  return t(user.startsWith("os:") ? "journal.local_user" : "journal.signed_in");
}

function renderSubject({ at, what: eventType, alert, run, spoiled_by: cancellationReason, detail, station_ids: stationIds }) {
  if (alert) {
    const { headline, instruction } = alert.text[state.language];
    const hasStretches = alert.stretches.length > 0 && alert.status !== "closed";
    return html`<p><${LevelSymbol} level=${eventType === "cleared" ? "CLEAR" : alert.present_level} /> ${headline} · ${instruction}</p>
      ${hasStretches && html`<${AlertStretches} alert=${alert} maxCount=${MAX_STRETCHES} at=${at} /><${AlertNotices} alert=${alert} />`}
      ${!(hasStretches && alert.stretches.every((stretch) => stretch.station_id)) &&
      html`<${StationLinkList} stations=${alert.stations} maxCount=${MAX_STATION_LINKS} at=${at} />`}`;
  }
  if (run) {
    const reason = cancellationReason && t(`cancellation.${cancellationReason}`, { station: getDisplayName(getStation(detail)) });
    return [reason, describeSaltingRun(run), run.note].filter(Boolean).join(" · ");
  }
  // A station that has just left the registry was last served in the second before.
  const servedAt = ["station_retired", "station_removed"].includes(eventType) ? new Date(Date.parse(at) - 1000).toISOString() : at;
  return html`${eventType === "response_set" ? t("response.value", { minutes: detail }) : detail}
    ${stationIds.length > 0 && html`<${StationLinkList} stations=${stationIds.map(getStation)} maxCount=${MAX_STATION_LINKS} at=${servedAt} />`}`;
}

function DetailList({ entry: { details, previous } }) {
  const renderDetail = ([key, value]) => html`<div>
    <dt>${translateOrKeep("detail", key)}</dt>${" "}
    <dd>${Object.hasOwn(previous, key) && `${formatValue(key, previous[key])} → `}${formatValue(key, value)}</dd>
  </div>`;
  return Object.keys(details).length > 0 && html`<dl>${Object.entries(details).map(renderDetail)}</dl>`;
}

function formatValue(key, value) {
  if (value === null || value === "") return MISSING_VALUE;
  if (typeof value === "boolean") return t(value ? "journal.yes" : "journal.no");
  if (key.endsWith("_at") && Date.parse(value)) return formatDateTime(value);
  return Object.hasOwn(VALUE_KEY_PREFIXES, key) ? translateOrKeep(VALUE_KEY_PREFIXES[key], value) : String(value);
}
