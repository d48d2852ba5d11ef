// One carriageway's chart of kilometre (across) against hour (down), under a band of its levels at the slider's time.

import { formatKilometre, formatPercent, formatTime, formatWeekday, getDisplayName, t } from "../i18n.js";
import { LevelSymbol, getDisplayedForecast, getDisplayedTime, getHourIndex, getSeverity } from "../levels.js";
import { HOUR_MS, getThemeValue, html, state, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../state.js";
import { STRUCTURES, findRow, getDisplayedSeverities, isSectionValid } from "./sections.js";

const LEFT_PX = 40;
const RIGHT_PX = 12;
const BAND_TOP_PX = 24;
const BAND_HEIGHT_PX = 8;
const PLOT_TOP_PX = 44;
const AXIS_HEIGHT_PX = 20;
const MIN_PLOT_HEIGHT_PX = 108;
const MIN_ROW_HEIGHT_PX = 4;
const MIN_SECTION_WIDTH_PX = 2; // a short bridge must stay visible on a long road
const MIN_TICK_SPACING_PX = 48;
const TICK_STEPS_KM = [0.5, 1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000, 5000];
const CELL_CLASSES = ["unlikely", "unknown", "possible", "likely", "very-likely"]; // in drawing order

const getClassLimits = ({ threshold } = state.live) => [threshold / 2, threshold, (1 + threshold) / 2];
export const getChartHeightPx = (hourCount = 12) => PLOT_TOP_PX + Math.max(MIN_PLOT_HEIGHT_PX, MIN_ROW_HEIGHT_PX * hourCount) + AXIS_HEIGHT_PX;

export function ChartLegend() {
  const [possible, likely, veryLikely] = getClassLimits().map((limit) => formatPercent(limit, null));
  const labels = { unlikely: `< ${possible}`, possible: t("road.legend_possible", { probability: possible }), likely: `≥ ${likely}`, "very-likely": `≥ ${veryLikely}`, unknown: t("level.UNKNOWN") };
  return html`<p class="chart-legend">
    <span>${t("road.legend")}</span>
    ${Object.entries(labels).map(([name, label]) => html`<span><i class=${name}></i>${label}</span>`)}
    <span><i class="bridge"></i>${t("section.structure.bridge")}</span>
    <span><i class="tunnel"></i>${t("section.structure.tunnel")}</span>
  </p>`;
}

/** `onSelect(kilometre, leadHours)` is called for a click; `leadHours` is undefined outside the hours. */
export function RoadChart({ sections, rows, stations, label, selectedKm, onSelect }) {
  const canvasRef = useRef();
  const [widthPx, setWidthPx] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidthPx(entry.contentRect.width));
    observer.observe(canvasRef.current);
    return () => observer.disconnect();
  }, []);
  const layout = new ChartLayout(sections, rows, widthPx);
  const cellPaths = useMemo(() => widthPx && buildCellPaths(layout), [sections, widthPx, state.now]);
  useLayoutEffect(() => {
    if (widthPx) drawChart(canvasRef.current, layout, cellPaths, selectedKm);
  }, [sections, widthPx, selectedKm, state.leadHours, state.now, state.theme, state.language]);
  const handleClick = ({ offsetX, offsetY }) => {
    const row = layout.findRowAt(offsetX);
    const hour = layout.firstHour + Math.floor((offsetY - PLOT_TOP_PX) / layout.rowHeightPx);
    const leadHours = Math.max(0, Math.floor((sections.issuedAt + (hour + 1) * HOUR_MS - state.now) / HOUR_MS));
    if (row !== undefined) onSelect(Number(((sections.startKm[row] + sections.endKm[row]) / 2).toFixed(3)), hour >= layout.firstHour && hour < sections.hourCount ? leadHours : undefined);
  };
  const renderMarker = (station) => {
    const { level } = getDisplayedForecast(station);
    const style = { left: `${layout.getX(station.kilometre)}px`, zIndex: getSeverity(level === "UNKNOWN" ? "RED" : level) };
    return html`<span style=${style} title=${`${getDisplayName(station)} ${formatKilometre(station.kilometre)}`}><${LevelSymbol} level=${level} /></span>`;
  };
  const visibleStations = stations.filter(({ kilometre }) => kilometre != null && kilometre >= layout.startKm && kilometre <= layout.endKm);
  return html`<div class="road-chart">
    <canvas ref=${canvasRef} role="img" aria-label=${label} style=${{ height: `${layout.heightPx}px` }} onClick=${handleClick}></canvas>
    ${widthPx > 0 && visibleStations.map(renderMarker)}
  </div>`;
}

class ChartLayout {
  constructor(sections, rows, widthPx) {
    Object.assign(this, { sections, rows, widthPx, startKm: sections.startKm[rows[0]], endKm: sections.endKm[rows.at(-1)] });
    this.heightPx = getChartHeightPx(sections.hourCount);
    this.bottomPx = this.heightPx - AXIS_HEIGHT_PX;
    this.firstHour = Math.min(sections.hourCount - 1, Math.max(0, Math.floor((state.now - sections.issuedAt) / HOUR_MS)));
    this.rowHeightPx = (this.bottomPx - PLOT_TOP_PX) / (sections.hourCount - this.firstHour);
    this.pixelsPerKm = (widthPx - LEFT_PX - RIGHT_PX) / (this.endKm - this.startKm);
  }

  getX = (kilometre) => LEFT_PX + (kilometre - this.startKm) * this.pixelsPerKm;
  getY = (time) => PLOT_TOP_PX + ((time - this.sections.issuedAt) / HOUR_MS - this.firstHour) * this.rowHeightPx;

  /** Return the left edge and the width of a section. */
  getExtent(row) {
    const left = Math.floor(this.getX(this.sections.startKm[row]));
    return [left, Math.max(MIN_SECTION_WIDTH_PX, Math.floor(this.getX(this.sections.endKm[row])) - left)];
  }

  /** Return the section under `x`. A structure or a cold spot is preferred, because it is too narrow to hit. */
  findRowAt(x) {
    const { sections, rows } = this;
    const isNear = (row) => x >= this.getX(sections.startKm[row]) - 4 && x <= this.getX(sections.endKm[row]) + 4;
    const kilometre = Math.min(this.endKm, Math.max(this.startKm, this.startKm + (x - LEFT_PX) / this.pixelsPerKm));
    const row = findRow(sections, rows, kilometre);
    const isSpecial = (other) => sections.structure[other] || sections.nameIndex[other];
    return isSpecial(row) ? row : (rows.find((other) => isSpecial(other) && isNear(other)) ?? row);
  }
}

function drawChart(canvas, layout, cellPaths, selectedKm) {
  Object.assign(canvas, { width: layout.widthPx * devicePixelRatio, height: layout.heightPx * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  for (const [index, name] of CELL_CLASSES.entries()) {
    context.fillStyle = name === "unknown" ? createHatching(context) : getThemeValue(`chart-${name}`);
    context.fill(cellPaths[index]);
  }
  drawBand(context, layout);
  drawAxes(context, layout);
  context.fillStyle = getThemeValue("text");
  const y = layout.getY(getDisplayedTime());
  if (state.leadHours && y <= layout.bottomPx) context.fillRect(LEFT_PX - 3, y - 1, layout.widthPx - LEFT_PX - RIGHT_PX + 6, 1.5);
  if (selectedKm != null) context.fillRect(layout.getX(selectedKm) - 0.5, BAND_TOP_PX - 2, 1, layout.bottomPx - BAND_TOP_PX + 4);
}

/** Return a path for each of CELL_CLASSES. */
function buildCellPaths(layout) {
  const { sections, rows, firstHour, rowHeightPx } = layout;
  const limits = getClassLimits();
  const paths = CELL_CLASSES.map(() => new Path2D());
  const getEdge = (hour) => Math.round(PLOT_TOP_PX + (hour - firstHour) * rowHeightPx);
  for (const row of rows) {
    const [left, width] = layout.getExtent(row);
    const { slippery, periods } = sections.series[row];
    const isValid = isSectionValid(sections, row);
    const classifyHour = (hour) => {
      if (!isValid || slippery[hour] == null) return CELL_CLASSES.indexOf("unknown");
      // A risk period is marked even where its probability is spread over many hours.
      const hourEnd = sections.issuedAt + (hour + 1) * HOUR_MS;
      const isInPeriod = periods.some(({ start, end }) => start < hourEnd && hourEnd <= end);
      const probability = isInPeriod ? Math.max(slippery[hour], limits[0]) : slippery[hour];
      return probability < limits[0] ? 0 : 2 + (probability >= limits[1]) + (probability >= limits[2]);
    };
    for (let start = firstHour, end; start < sections.hourCount; start = end) {
      const classIndex = classifyHour(start);
      for (end = start + 1; end < sections.hourCount && classifyHour(end) === classIndex; ) end++;
      paths[classIndex].rect(left, getEdge(start), width, getEdge(end) - getEdge(start));
    }
  }
  return paths;
}

function createHatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const tileContext = Object.assign(tile.getContext("2d"), { strokeStyle: getThemeValue("UNKNOWN"), fillStyle: getThemeValue("card") });
  tileContext.fillRect(0, 0, 6, 6);
  tileContext.stroke(new Path2D("M0 6 6 0"));
  return context.createPattern(tile, "repeat");
}

function drawBand(context, layout) {
  const { sections, rows } = layout;
  const severities = getDisplayedSeverities(sections, rows[0], rows.at(-1) + 1);
  for (const [severity, level] of state.live.levels.entries()) {
    context.fillStyle = level === "UNKNOWN" ? createHatching(context) : getThemeValue(level);
    for (const row of rows.filter((_, index) => severities[index] === severity)) {
      const [left, width] = layout.getExtent(row);
      context.fillRect(left, BAND_TOP_PX, width, BAND_HEIGHT_PX);
    }
  }
  context.fillStyle = getThemeValue("muted");
  for (const row of rows.filter((other) => sections.structure[other])) {
    const [left, width] = layout.getExtent(row);
    const isBridge = STRUCTURES[sections.structure[row]] === "bridge";
    context.fillRect(left - (isBridge ? 0 : 1), BAND_TOP_PX + BAND_HEIGHT_PX + (isBridge ? 2 : 5), width + (isBridge ? 0 : 2), isBridge ? 8 : 3);
  }
}

function drawAxes(context, layout) {
  const { sections, widthPx, bottomPx, rowHeightPx, startKm, endKm } = layout;
  const drawGridLine = (...box) => {
    context.globalAlpha = 0.25;
    context.fillRect(...box);
    context.globalAlpha = 1;
  };
  Object.assign(context, { font: `11px ${getThemeValue("font")}`, fillStyle: getThemeValue("muted"), textBaseline: "middle", textAlign: "right" });
  const stepHours = rowHeightPx >= 8 ? 3 : 6;
  const start = sections.issuedAt + layout.firstHour * HOUR_MS;
  const quarterMs = HOUR_MS / 4; // a zone's offset is a multiple of this
  for (let time = Math.ceil(start / quarterMs) * quarterMs; layout.getY(time) <= bottomPx; time += quarterMs) {
    const [hour, minute] = formatTime(time).split(":").map(Number);
    if (minute || hour % stepHours) continue;
    drawGridLine(LEFT_PX, Math.round(layout.getY(time)), widthPx - LEFT_PX - RIGHT_PX, 1);
    context.fillText(hour ? formatTime(time) : formatWeekday(time), LEFT_PX - 4, layout.getY(time));
    time += stepHours * HOUR_MS - HOUR_MS - quarterMs; // a clock change can bring the next tick an hour sooner
  }
  context.textAlign = "center";
  const stepKm = TICK_STEPS_KM.find((step) => step * layout.pixelsPerKm >= MIN_TICK_SPACING_PX) ?? TICK_STEPS_KM.at(-1);
  for (let kilometre = Math.ceil(startKm / stepKm) * stepKm; kilometre <= endKm; kilometre += stepKm) {
    const text = `K${kilometre}`;
    drawGridLine(Math.round(layout.getX(kilometre)), PLOT_TOP_PX, 1, bottomPx - PLOT_TOP_PX + 3);
    context.fillText(text, Math.min(layout.getX(kilometre), widthPx - context.measureText(text).width / 2), bottomPx + 12);
  }
}
