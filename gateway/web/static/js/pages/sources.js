// The feeds of readings with their refused files, the weather sources, and the imports, which can be undone.

import { postJson, useApiQuery } from "../api.js";
import { Card, Placeholder, StaleNotice } from "../components.js";
import { LOCALES, formatDateTime, formatDuration, formatShortTime, getTimeZone, t } from "../i18n.js";
import { FormDialog } from "../modal.js";
import { buildUrl, updateQuery } from "../router.js";
import { html, MINUTE_MS, state, useEffect, useState } from "../state.js";
import { WeatherSources } from "../weather/sources.js";

const REFRESH_INTERVAL_MS = 5000;
const UNDO_TIMEOUT_MS = 300_000;
const PAGE_SIZE = 20;
const MAX_LISTED_STATIONS = 3;
const SOURCE_KINDS = ["files", "watch", "poll", "api"];

const formatCount = (count) => count.toLocaleString(LOCALES[state.language]);
// With the year, since an import of the wrong year is a mistake to find here.
const formatFullTime = (time) =>
  new Date(time).toLocaleString(LOCALES[state.language], { dateStyle: "medium", timeStyle: "short", timeZone: getTimeZone() });

export function SourcesPage({ query }) {
  const [refreshCount, setRefreshCount] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setRefreshCount((count) => count + 1), REFRESH_INTERVAL_MS);
    return () => clearInterval(timer);
  }, []);
  return html`<main class="sources">
    <${Feeds} version=${refreshCount} />
    <${WeatherSources} />
    <${Imports} query=${query} version=${refreshCount} />
  </main>`;
}

function Feeds({ version }) {
  const result = useApiQuery("feeds", {}, version);
  const { feeds, damaged_days: damagedDays = [] } = result.data ?? {};
  return html`<${Card} title=${t("sources.feeds")} className="source-list">
    <${StaleNotice} result=${result} />
    ${!feeds && html`<${Placeholder} error=${result.error} />`}
    ${damagedDays.map((day) => html`<p class="notice">${t("sources.damaged_day", day)}</p>`)}
    ${feeds?.length === 0 && html`<p class="empty">${t("sources.no_feeds")}</p>`}
    <ul>${feeds?.map((feed) => html`<${Feed} key=${feed.name} feed=${feed} staleAfterMs=${result.data.stale_after_min * MINUTE_MS} />`)}</ul>
  <//>`;
}

/** Return the key of a feed's state. One that is polled without error but delivers nothing new is not "ok". */
function getFeedState(feed, ageMs, staleAfterMs) {
  if (feed.stopped) return "stopped";
  if (feed.error) return "failing";
  if (feed.refused_file_count) return "refusing";
  if (ageMs === null) return "waiting";
  return ageMs > staleAfterMs ? "stale" : "ok";
}

function Feed({ feed, staleAfterMs }) {
  const ageMs = feed.newest_reading_at ? state.now - Date.parse(feed.newest_reading_at) : null;
  const feedState = getFeedState(feed, ageMs, staleAfterMs);
  const age = ageMs === null ? t("sources.no_reading") : t("sources.age", { age: formatDuration(ageMs), time: formatDateTime(feed.newest_reading_at) });
  const unlistedCount = feed.refused_file_count - feed.refused_files.length;
  return html`<li>
    <div>
      <p><b>${feed.name}</b> <span class="tag ${feedState}">${t(`sources.feed_state.${feedState}`)}</span></p>
      <p class="hint">${t(`sources.kind.${feed.kind}`)} · ${age}</p>
      ${feed.error && html`<p lang="en">${feed.error}</p>`}
      ${feed.refused_files.map((file) => html`<div class="refused-file" key=${file.path}>
        <p><code>${file.path}</code></p>
        <p lang="en">${file.reason}</p>
        <p class="hint">${t("sources.refused", { time: formatDateTime(file.refused_at), retry: formatShortTime(file.retry_at) })}</p>
      </div>`)}
      ${unlistedCount > 0 && html`<p class="hint">${t("sources.more_refused", { count: formatCount(unlistedCount) })}</p>`}
      ${feed.problems.length > 0 && html`<details>
        <summary>${t("sources.problems", { count: feed.problems.length })}</summary>
        ${feed.problems.map((problem) => html`<p class="hint" lang="en">${problem}</p>`)}
      </details>`}
    </div>
    <a href=${buildUrl("sources", { feed: feed.name })} onClick=${() => document.querySelector(".import-list").scrollIntoView()}>${t("sources.show_batches")}</a>
  </li>`;
}

function Imports({ query, version }) {
  const [selection, setSelection] = useState(null);
  const filter = Object.fromEntries(["kind", "feed", "before"].filter((key) => query.get(key)).map((key) => [key, query.get(key)]));
  const result = useApiQuery("imports", { ...filter, limit: PAGE_SIZE }, version);
  const { imports, next_before: nextBefore } = result.data ?? {};
  const selectKind = (event) => updateQuery({ kind: event.target.value || null, feed: null, before: null });
  const toolbar = html`<select aria-label=${t("sources.filter")} value=${filter.feed ? "feed" : (filter.kind ?? "")} onChange=${selectKind}>
    <option value="">${t("sources.all_kinds")}</option>
    ${SOURCE_KINDS.map((kind) => html`<option value=${kind}>${t(`sources.kind.${kind}`)}</option>`)}
    ${filter.feed && html`<option value="feed" disabled>${filter.feed}</option>`}
  </select>`;
  return html`<${Card} title=${t("sources.imports")} toolbar=${toolbar} className="source-list import-list">
    <${StaleNotice} result=${result} />
    ${!imports && html`<${Placeholder} error=${result.error} />`}
    ${imports?.length === 0 && html`<p class="empty">${t("sources.no_imports")}</p>`}
    <ul>${imports?.map((item) => html`<li key=${item.id}>
      <${ImportSummary} item=${item} />
      ${item.state !== "undone" && html`<button aria-label=${t("sources.undo_id", item)} onClick=${() => setSelection(item)}>${t("sources.undo")}</button>`}
    </li>`)}</ul>
    ${(filter.before || nextBefore) && html`<footer class="toolbar">
      ${filter.before && html`<button onClick=${() => updateQuery({ before: null }, { push: true })}>${t("sources.newest")}</button>`}
      ${nextBefore && html`<button onClick=${() => updateQuery({ before: nextBefore }, { push: true })}>${t("sources.earlier")}</button>`}
    </footer>`}
    ${selection && html`<${UndoDialog} item=${selection} onClose=${() => setSelection(null)} />`}
  <//>`;
}

function describeStations(ids) {
  if (ids === null) return t("sources.many_stations");
  return ids.length > MAX_LISTED_STATIONS ? t("sources.station_count", { count: ids.length }) : ids.join(", ");
}

function ImportSummary({ item }) {
  const origin = [t(`sources.kind.${item.kind}`), formatDateTime(item.started_at), item.user];
  const content = [
    t("sources.reading_count", { count: formatCount(item.reading_count) }),
    item.changed_value_count > 0 && t("sources.changed_count", { count: formatCount(item.changed_value_count) }),
    describeStations(item.station_ids),
    item.first_reading_at && [...new Set([item.first_reading_at, item.last_reading_at])].map(formatFullTime).join(" – "),
  ];
  return html`<div>
    <p>
      <b>#${item.id} ${[item.feed, item.description].filter(Boolean).join(": ")}</b>
      ${item.state !== "complete" && html` <span class="tag ${item.state}">${t(`sources.state.${item.state}`)}</span>`}
    </p>
    <p class="hint">${origin.filter(Boolean).join(" · ")}</p>
    <p class="hint">${content.filter(Boolean).join(" · ")}</p>
    ${item.undone_at && html`<p class="hint">${[t("sources.undone_at", { time: formatDateTime(item.undone_at) }), item.undone_by].filter(Boolean).join(" · ")}</p>`}
  </div>`;
}

function UndoDialog({ item, onClose }) {
  const handleSubmit = () => postJson("imports/undo", { id: item.id }, { timeoutMs: UNDO_TIMEOUT_MS });
  return html`<${FormDialog} titleKey="sources.undo_title" onSubmit=${handleSubmit} onClose=${onClose}>
    <${ImportSummary} item=${item} />
    <p>${t("sources.undo_warning")}</p>
  <//>`;
}
