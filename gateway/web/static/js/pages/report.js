// The report of a period. The server words it, so that the page and the downloaded files agree.

import { useApiQuery } from "../api.js";
import { Card, DownloadButton, Placeholder, StaleNotice } from "../components.js";
import { formatInputTime, t } from "../i18n.js";
import { DateField } from "../record/date_field.js";
import { updateQuery } from "../router.js";
import { html, state, useMemo } from "../state.js";

const REQUEST_OPTIONS = { timeoutMs: 600_000 };
const SEASON_START_MONTH = { north: 10, south: 4 };
const DATE_INPUT = { type: "date", min: "1971-01-01", max: "2999-12-31", required: true };

export function ReportPage({ query }) {
  const presets = listPresets();
  const period = { from: query.get("from") ?? presets.this_month.from, to: query.get("to") ?? presets.this_month.to };
  const request = { ...period, language: state.language };
  const result = useApiQuery("report", request, "", REQUEST_OPTIONS);
  const content = useMemo(() => result.data && html`<${ReportContent} report=${result.data} />`, [result.data]);
  const renderDownload = (extension) => html`<${DownloadButton} path="report.${extension}" query=${request}
    fileName="report-${period.from}-${period.to}.${extension}" label=${t(`report.download.${extension}`)} />`;
  const toolbar = html`${renderDownload("html")}${renderDownload("xlsx")}`;
  return html`<main class="report">
    <${Card} title=${t("page.report")} toolbar=${toolbar} className="report-controls">
      <${PeriodForm} key="${period.from} ${period.to}" period=${period} presets=${presets} />
      <${StaleNotice} result=${result} />
      ${!result.data && (result.error ? html`<${Placeholder} error=${result.error} />` : html`<p class="empty" role="status">${t("report.preparing")}</p>`)}
    <//>
    ${content}
  </main>`;
}

/** Return the usual periods, up to today in the network's time zone. */
function listPresets() {
  const today = formatInputTime(state.now).slice(0, 10);
  const [year, month] = today.split("-").map(Number);
  const formatDay = (monthNumber, day) => new Date(Date.UTC(year, monthNumber - 1, day)).toISOString().slice(0, 10);
  const seasonMonth = SEASON_START_MONTH[state.stations[0]?.latitude < 0 ? "south" : "north"];
  return {
    this_month: { from: formatDay(month, 1), to: today },
    last_month: { from: formatDay(month - 1, 1), to: formatDay(month, 0) },
    season: { from: formatDay(month < seasonMonth ? seasonMonth - 12 : seasonMonth, 1), to: today },
  };
}

/** A season takes seconds to prepare, so the dates apply on submission, and the downloads are of the report shown. */
function PeriodForm({ period, presets }) {
  const handleSubmit = (event) => {
    event.preventDefault();
    updateQuery(Object.fromEntries(new FormData(event.target)), { push: true });
  };
  const renderPreset = ([name, dates]) => html`<button type="button" class="flat" aria-pressed=${dates.from === period.from && dates.to === period.to}
    onClick=${() => updateQuery(dates, { push: true })}>${t(`report.preset.${name}`)}</button>`;
  return html`<form class="record-filters" onSubmit=${handleSubmit}>
    <label>${t("report.first_day")}<${DateField} ...${DATE_INPUT} name="from" value=${period.from} /></label>
    <label>${t("report.last_day")}<${DateField} ...${DATE_INPUT} name="to" value=${period.to} /></label>
    <div><button class="primary">${t("journal.show")}</button>${Object.entries(presets).map(renderPreset)}</div>
  </form>`;
}

function ReportContent({ report }) {
  const renderTerm = ({ label, text }) => html`<div><dt>${label}</dt><dd>${text}</dd></div>`;
  return html`<section class="card report-summary">
      <h1>${report.title}</h1>
      <small>${report.subtitle}</small>
      ${report.notices.map((text) => html`<p class="notice">${text}</p>`)}
      <dl class="report-figures">${report.headline_figures.map(renderTerm)}</dl>
      ${report.summary.map((text) => html`<p>${text}</p>`)}
    </section>
    ${report.charts.length > 0 && html`<div class="report-charts">${report.charts.map((chart) => html`<${BarChart} chart=${chart} />`)}</div>`}
    ${report.tables.map((table) => html`<${FigureTable} table=${table} />`)}
    <${Card} title=${report.definitions_title}><dl class="report-definitions">${report.definitions.map(renderTerm)}</dl><//>`;
}

function BarChart({ chart: { title, series, bars, maximum } }) {
  const renderBar = ({ label, values, text }) => {
    const description = values.map((value, index) => `${series[index].label}: ${value}`).join(", ");
    const renderPart = (value, index) => html`<i class="tone-${series[index].tone}" style=${{ width: `${(100 * value) / maximum}%` }} />`;
    return html`<span>${label}</span><div role="img" aria-label=${description} title=${description}>${values.map(renderPart)}</div><span class="report-sum">${text}</span>`;
  };
  return html`<${Card} title=${title}>
    <p class="report-legend">${series.map(({ label, tone }) => html`<span><i class="tone-${tone}" />${label}</span>`)}</p>
    <div class="report-bars">${bars.map(renderBar)}</div>
  <//>`;
}

function FigureTable({ table: { title, columns, rows, total } }) {
  const getClassName = (index) => (columns[index].format === "text" ? "" : "num");
  const renderCells = (row) => row.texts.map((text, index) => html`<td class=${getClassName(index)}>${text}</td>`);
  return html`<${Card} title=${title}>
    <div class="scroll" tabindex="0">
      <table>
        <thead><tr>${columns.map(({ label }, index) => html`<th scope="col" class=${getClassName(index)}>${label}</th>`)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr>${renderCells(row)}</tr>`)}${total && html`<tr class="strong">${renderCells(total)}</tr>`}</tbody>
      </table>
    </div>
  <//>`;
}
