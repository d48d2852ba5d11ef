// The audit trail. The URL holds the filters and the page, and the CSV has the same selection.

import { useApiQuery } from "../api.js";
import { Card, DownloadButton, Placeholder, StaleNotice, Table } from "../components.js";
import { TIME_INPUT, formatInputTime, parseInputTime, t } from "../i18n.js";
import { DateField } from "../record/date_field.js";
import { JournalRow, describeEventType } from "../record/journal_row.js";
import { updateQuery } from "../router.js";
import { HOUR_MS, html, state, useRef, useState } from "../state.js";

const PAGE_SIZE = 200;
const REFRESH_INTERVAL_MS = 10_000;
const LAST_SECOND_MS = 59_000;
const REQUEST_OPTIONS = { timeoutMs: 30_000 }; // a rare filter may search a whole season
const EVENT_GROUPS = {
  alerts: ["raised", "escalated", "resumed", "renewed", "updated", "acknowledged", "quieted", "cleared", "lapsed", "superseded"],
  runs: ["salted", "withdrawn", "cut_short", "run_ended"],
  plans: ["plan_accepted", "plan_edited", "plan_invalidated", "plan_kept"],
  stations: ["station_added", "station_changed", "station_renamed", "station_retired", "station_removed", "sensor_muted", "sensor_unmuted", "mute_deleted"],
  messages: ["delivery_succeeded", "delivery_delayed", "delivery_failed", "delivery_retried", "delivery_dropped", "message_unrouted", "alert_forwarded", "undelivered"],
  imports: ["import_started", "import_completed", "import_undone", "weather_imported", "roads_imported", "road_removed"],
  system: ["model_promoted", "model_rolled_back", "settings_changed", "response_set", "token_created", "token_revoked"],
};

export function JournalPage({ query }) {
  const [hasInvalidTime, setHasInvalidTime] = useState(false);
  const selection = getSelection(query);
  const before = query.get("before");
  const alertStates = state.live.alerts.map((alert) => alert.asked_at + alert.status);
  const version = before ? "" : `${Math.floor(state.now / REFRESH_INTERVAL_MS)} ${alertStates}`;
  const result = useApiQuery("journal", { ...selection, before, limit: PAGE_SIZE + 1 }, version, REQUEST_OPTIONS);
  const entries = result.data?.slice(-PAGE_SIZE).toReversed();
  const toolbar = html`<${DownloadButton} path="journal.csv" query=${selection} />`;
  return html`<main class="journal">
    <${Card} title=${t("page.journal")} toolbar=${toolbar}>
      <${FilterForm} query=${query} onInvalid=${setHasInvalidTime} />
      ${hasInvalidTime && html`<p class="notice" role="alert">${t("journal.incomplete_time")}</p>`}
      <${StaleNotice} result=${result} />
      ${entries?.length > 0 &&
      html`<${Table} columns=${["time", "event", "road", "details", "by"]}>${entries.map((entry) => html`<${JournalRow} key=${entry.id} entry=${entry} />`)}<//>`}
      ${entries ? html`<${Pager} query=${query} entries=${entries} hasOlder=${result.data.length > PAGE_SIZE} />` : html`<${Placeholder} error=${result.error} />`}
    <//>
  </main>`;
}

/** Return the API's filters. "Until 08:18" includes the whole of that minute. */
function getSelection(query) {
  const [start, end] = ["start", "end"].map((name) => getQueryTime(query, name));
  const group = query.get("events");
  return {
    start: (start ?? end) && new Date(start ?? getDefaultStart(query)).toISOString(),
    end: end && new Date(end + LAST_SECOND_MS).toISOString(),
    road: query.get("road")?.trim(),
    what: Object.hasOwn(EVENT_GROUPS, group) ? EVENT_GROUPS[group] : group,
  };
}

const getQueryTime = (query, name) => Date.parse(query.get(name)) || null;
const getDefaultStart = (query) => (getQueryTime(query, "end") ?? state.now) - 24 * HOUR_MS;

/** Each field is applied as it changes, so the table and the CSV always match the form. */
function FilterForm({ query, onInvalid }) {
  const group = query.get("events") ?? "";
  const isFirstChange = useRef(true); // Back undoes the whole edit of a field, not each keystroke
  const applyTime = ({ target }) => {
    if (!target.validity.valid) return;
    updateQuery({ [target.name]: target.value && parseInputTime(target.value), before: null }, { push: isFirstChange.current });
    isFirstChange.current = false;
    onInvalid(false);
  };
  const renderTimeField = (name, labelKey, hintKey, defaultTime) => {
    const time = getQueryTime(query, name);
    // An empty field shows its default while it is edited, so that a date alone is enough.
    const handleFocus = ({ target }) => {
      isFirstChange.current = true;
      if (!time && !target.validity.badInput) target.value = formatInputTime(defaultTime);
    };
    const handleBlur = ({ target }) => {
      onInvalid(!target.validity.valid);
      if (!time && target.validity.valid) target.value = "";
    };
    return html`<label>${t(labelKey)}${!time && html` <small>${t(hintKey)}</small>`}
      <${DateField} ...${TIME_INPUT} name=${name} value=${time ? formatInputTime(time) : ""} onChange=${applyTime} onFocus=${handleFocus} onBlur=${handleBlur} />
    </label>`;
  };
  return html`<form class="record-filters" onSubmit=${(event) => event.preventDefault()}>
    <label>${t("col.road")}
      <input name="road" type="search" value=${query.get("road") ?? ""} onInput=${({ target }) => updateQuery({ road: target.value, before: null })} />
    </label>
    <label>${t("col.event")}
      <select name="events" value=${group} onChange=${({ target }) => updateQuery({ events: target.value, before: null }, { push: true })}>
        <option value="">${t("journal.group.all")}</option>
        ${Object.keys(EVENT_GROUPS).map((name) => html`<option value=${name}>${t(`journal.group.${name}`)}</option>`)}
        ${group && !Object.hasOwn(EVENT_GROUPS, group) && html`<option value=${group}>${describeEventType(group)}</option>`}
      </select>
    </label>
    ${renderTimeField("start", "journal.from", "journal.default_start", getDefaultStart(query))}
    ${renderTimeField("end", "journal.to", "journal.default_end", state.now)}
  </form>`;
}

function Pager({ query, entries, hasOlder }) {
  const isFirstPage = !query.has("before");
  const showPage = (before) => {
    // The default period moves with the clock, so it is fixed before paging.
    const start = query.get("start") ?? new Date(getDefaultStart(query)).toISOString();
    updateQuery({ start, before }, { push: true });
    scrollTo(0, 0);
  };
  return html`<footer class="journal-pager">
    <p class=${entries.length ? "hint" : "empty"}>${t(entries.length ? "journal.hint" : "journal.none")}</p>
    ${!isFirstPage && html`<button onClick=${() => showPage(null)}>${t("journal.newest")}</button>`}
    ${hasOlder && html`<button onClick=${() => showPage(entries.at(-1).id)}>${t("journal.older")}</button>`}
  </footer>`;
}
