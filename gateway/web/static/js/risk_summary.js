// A station's level, with its one answer to when the road will be slippery.

import { LevelBadge } from "./components.js";
import { describeMissingData, describeRule, formatDuration, formatPercent, formatTemperature, formatTime, formatTimeFrom, t } from "./i18n.js";
import { buildSeries } from "./levels.js";
import { html, state } from "./state.js";

/** Return the headline and the sentences that follow it. */
function describeRisk(risk, series, now) {
  const { outlook, rule } = risk;
  if (!outlook) return [describeMissingData(risk, now), t("advice.inspect")];
  const isObserved = outlook.slippery_2h === 1;
  if (rule && !isObserved) return [describeRule(rule), t("rule.hint")];
  const [period, nextPeriod] = series?.periods ?? [];
  const ending = [
    period && !period.isOpen && period.end > now && t("summary.until", { time: formatTimeFrom(period.end, now) }),
    nextPeriod && t("summary.again", { time: formatTimeFrom(nextPeriod.start, now) }),
  ];
  if (outlook.later_likely_at) return [t("summary.later", { time: formatTimeFrom(outlook.later_likely_at, now) }), ...ending];
  if (!outlook.likely_at) return [t("summary.clear", { hours: outlook.horizon_min / 60 })];
  const isUpcoming = Date.parse(outlook.likely_at) > now;
  const headline = isUpcoming ? t("alert.likely_from", { time: formatTime(outlook.likely_at) }) : t(isObserved ? "summary.now" : "stage.imminent");
  return [headline, rule ? `${describeRule(rule)}${t("full_stop")}` : outlook.cause && t(`cause.${outlook.cause}.why`), ...ending];
}

/** `forecast` is the response of /forecast, which may still be loading or be older than `risk`. */
export function RiskSummary({ risk, forecast, now, isOverdue }) {
  const { outlook } = risk;
  const details = forecast?.hourly && forecast.risk.issued_at === risk.issued_at ? forecast : null;
  const series = risk.series ?? (details && outlook && buildSeries(risk, details.hourly, details.threshold));
  const [headline, ...sentences] = describeRisk(risk, series, now);
  const lowerBoundsC = details?.steps.filter((step) => step.lead_min <= state.live.level_window_min).map((step) => step.surface_temp_p10_c);
  const lowerBoundC = Math.min(...(lowerBoundsC ?? []).filter((tempC) => tempC != null));
  const renderFigure = (labelKey, value, note) => html`<div><dt>${t(labelKey)}</dt><dd>${value}<small>${note}</small></dd></div>`;
  return html`<section class="card risk-summary ${risk.level}">
    <div><${LevelBadge} level=${risk.level} /><h2>${headline}</h2><p>${sentences.filter(Boolean).join(t("sentence_gap"))}</p></div>
    ${outlook &&
    html`<dl>
      ${renderFigure(
        "col.surface",
        `${outlook.estimated ? "≈" : ""}${formatTemperature(outlook.surface_temp_c)}`,
        [outlook.surface_state && t(`state.${outlook.surface_state}`), formatTime(risk.observed_at)].filter(Boolean).join(" · "),
      )}
      ${renderFigure(
        "summary.lowest",
        formatTemperature(outlook.lowest_surface_temp_c),
        lowerBoundC < outlook.lowest_surface_temp_c && t("summary.lower_bound", { temperature: formatTemperature(lowerBoundC) }),
      )}
      ${!risk.rule && renderFigure("col.slippery", formatPercent(outlook.slippery_12h, forecast?.threshold), t("next_12h"))}
    </dl>`}
    ${outlook && isOverdue &&
    html`<p class="notice">
      ${t("summary.overdue", { age: formatDuration(now - Date.parse(risk.observed_at)), time: formatTime(risk.expires_at) })}
    </p>`}
  </section>`;
}
