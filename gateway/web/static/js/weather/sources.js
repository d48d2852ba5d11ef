// The status of each weather source.

import { useApiQuery } from "../api.js";
import { Card, Placeholder, StaleNotice } from "../components.js";
import { formatDateTime, formatDuration, MISSING_VALUE, t } from "../i18n.js";
import { html, MINUTE_MS, state } from "../state.js";

const STATE_CLASSES = { current: "success", late: "", stale: "failure", incomplete: "failure" };

function WeatherSource({ source }) {
  const variables = source.variables.map((name) => t(`weather.variable.${name}`)).join(t("weather.separator"));
  const properties = [
    [t("weather.age"), formatDuration(state.now - Date.parse(source.run_at))],
    [t("weather.run_at"), formatDateTime(source.run_at)],
    [t("weather.available_at"), formatDateTime(source.available_at)],
    [t("weather.valid_until"), source.valid_until ? formatDateTime(source.valid_until) : MISSING_VALUE],
    [t("weather.point_count"), source.point_count],
    [t("weather.variables"), variables || MISSING_VALUE],
  ];
  return html`<li>
    <h3>
      ${source.source}
      <span class="tag ${STATE_CLASSES[source.state]}">${t(`weather.state.${source.state}`)}</span>
      ${source.simulated && html`<span class="tag simulation">${t("weather.simulated_source")}</span>`}
    </h3>
    <dl>${properties.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>
    ${source.gap_hours > 0 && html`<p class="hint">${t("weather.gap", { hours: source.gap_hours })}</p>`}
  </li>`;
}

function WeatherFeed({ feed }) {
  return html`<li>
    <h3>
      ${feed.name}
      <span class="tag ${feed.error ? "failure" : "success"}">${t(feed.error ? "weather.feed_failing" : "weather.feed_ok")}</span>
    </h3>
    ${feed.error && html`<p class="hint" lang="en">${feed.error}</p>`}
  </li>`;
}

export function WeatherSources() {
  const result = useApiQuery("weather", {}, Math.floor(state.now / MINUTE_MS));
  const { data, error } = result;
  return html`<${Card} title=${t("weather.sources")} className="weather-sources">
    <${StaleNotice} result=${result} />
    ${!data && html`<${Placeholder} error=${error} />`}
    ${data?.sources.length === 0 && html`<p class="empty">${t("weather.no_sources")}</p>`}
    ${data && html`<ul>
      ${data.sources.map((source) => html`<${WeatherSource} key=${source.source} source=${source} />`)}
      ${data.feeds.map((feed) => html`<${WeatherFeed} key=${feed.name} feed=${feed} />`)}
    </ul>`}
  <//>`;
}
