// A station's charts: measured and forecast temperatures, and the probability of each hazard.

import { formatDayTime, formatPercent, formatTemperature, formatTime, formatWeekday, getTimeZone, t } from "./i18n.js";
import { getHourIndex } from "./levels.js";
import { getThemeValue, html, state, useEffect, useRef } from "./state.js";

export const HISTORY_HOURS = 12;
const SURFACE_TEMP_SENSORS = ["surface_temp_c", "surface_temp_2_c", "surface_temp_3_c", "surface_temp_4_c"];
const SURFACE_STATE_SENSORS = ["surface_state", "surface_state_2", "surface_state_3", "surface_state_4"];
const SURFACE_STATES = ["dry", "moist", "salted", "wet", "possible_ice", "slush", "snow", "frost", "ice"]; // ascending severity
const MAX_LINE_GAP_S = 75 * 60; // a longer gap between readings breaks the line

const toEpochSeconds = (time) => Date.parse(time) / 1000;
const getUnflaggedValue = (reading, quantity) => (quantity in reading.flags ? null : (reading.values[quantity] ?? null));

/** Reduce a reading as the forecast does: to the lowest surface temperature and the most severe state that are not flagged. */
export function summariseReading(reading) {
  const temperaturesC = SURFACE_TEMP_SENSORS.map((sensor) => getUnflaggedValue(reading, sensor)).filter((value) => value != null);
  const surfaceStates = SURFACE_STATE_SENSORS.map((sensor) => getUnflaggedValue(reading, sensor));
  return {
    surfaceTempC: temperaturesC.length ? Math.min(...temperaturesC) : null,
    surfaceState: SURFACE_STATES.findLast((surfaceState) => surfaceStates.includes(surfaceState)),
    airTempC: getUnflaggedValue(reading, "air_temp_c"),
    dewPointC: getUnflaggedValue(reading, "dew_point_c"),
    precipitation: getUnflaggedValue(reading, "precip_type"),
    windSpeedMs: getUnflaggedValue(reading, "wind_speed_ms"),
  };
}

/** Return the time scale that both charts share. */
function getTimeScale({ as_of: asOf, horizon_min: horizonMin }) {
  return { range: [toEpochSeconds(asOf) - HISTORY_HOURS * 3600, toEpochSeconds(asOf) + horizonMin * 60] };
}

export function TemperatureChart({ forecast, readings }) {
  const { risk, steps } = forecast;
  const measuredRows = readings.flatMap((reading, index) => {
    const timeS = toEpochSeconds(reading.at);
    const { surfaceTempC, airTempC, dewPointC } = summariseReading(reading);
    const followsGap = index > 0 && timeS - toEpochSeconds(readings[index - 1].at) > MAX_LINE_GAP_S;
    return [...(followsGap ? [[timeS - 1, null, null, null]] : []), [timeS, surfaceTempC, airTempC, dewPointC]];
  });
  const forecastRows = steps.map((step) => [toEpochSeconds(step.at), step.surface_temp_c, step.surface_temp_p90_c, step.surface_temp_p10_c]);
  if (risk.outlook) forecastRows.unshift([toEpochSeconds(risk.issued_at), ...Array(3).fill(risk.outlook.surface_temp_c)]);
  const nowS = toEpochSeconds(forecast.as_of);
  const accent = getThemeValue("accent");
  const series = [
    { key: "surface", stroke: getThemeValue("text"), width: 2 },
    { key: "air", stroke: getThemeValue("air"), width: 1.25 },
    { key: "dew", stroke: getThemeValue("dew"), width: 1.25, dash: [2, 3] },
    { key: "forecast", stroke: accent, width: 2.5 },
    { key: "p90", stroke: `${accent}66`, width: 0.5 },
    { key: "p10", stroke: `${accent}66`, width: 0.5 },
  ];
  const options = {
    height: 290,
    bands: [{ series: [5, 6], fill: `${accent}33` }], // the prediction interval; series 0 is time
    scales: {
      x: getTimeScale(forecast),
      y: { range: (_, min, max) => [Math.min(min ?? 0, 0) - 1, Math.max(max ?? 0, 0) + 1] },
    },
  };
  const data = uPlot.join([transposeRows(measuredRows, 4), transposeRows(forecastRows, 4)]);
  return html`<${LineChart} ...${{ series, options, data }} label=${t("chart.temperature")} formatValue=${formatTemperature}
    referenceValue=${0} referenceTimeS=${nowS} dependencies=${[forecast, readings]} />`;
}

/** The probabilities during each hour, and the cumulative one, whose crossing of the threshold sets the level. */
export function ProbabilityChart({ forecast }) {
  const { hourly, steps, threshold } = forecast;
  const rows = [{ at: hourly.start, lead_min: 0 }, ...steps].map((step) => {
    const index = getHourIndex(Date.parse(hourly.start), Date.parse(step.at));
    const cumulative = step.lead_min <= state.live.level_window_min ? step.slippery : null;
    return [toEpochSeconds(step.at), hourly.freeze[index], hourly.ice[index], hourly.slippery[index], cumulative ?? null];
  });
  const paths = uPlot.paths.stepped({ align: -1 }); // a value holds for the interval that ends at its time
  const series = [
    { key: "freeze", stroke: getThemeValue("accent"), width: 1.25, paths },
    { key: "ice", stroke: getThemeValue("text"), width: 1.25, paths },
    { key: "slippery", stroke: getThemeValue("RED"), width: 2, fill: `${getThemeValue("RED")}26`, paths },
    { key: "cumulative", stroke: getThemeValue("ORANGE"), width: 1.5, dash: [5, 4] },
  ];
  const options = { height: 200, scales: { x: getTimeScale(forecast), y: { range: [0, 1] } } };
  return html`<${LineChart} ...${{ series, options }} data=${transposeRows(rows, 5)} label=${t("chart.probability")}
    formatValue=${(value) => formatPercent(value, threshold)} referenceValue=${threshold} referenceTimeS=${toEpochSeconds(forecast.as_of)}
    dependencies=${[forecast]} />`;
}

/** Label each tick with its time, and the first of each day also with the weekday. */
function formatTimeTicks(timesS) {
  const weekdays = timesS.map((timeS) => formatWeekday(1000 * timeS));
  return timesS.map((timeS, index) => `${formatTime(1000 * timeS)}${weekdays[index] === weekdays[index - 1] ? "" : `\n${weekdays[index]}`}`);
}

function transposeRows(rows, columnCount) {
  return Array.from({ length: columnCount }, (_, column) => rows.map((row) => row[column]));
}

/** A uPlot chart with dashed lines at `referenceValue` and `referenceTimeS`. It is rebuilt when `dependencies` change. */
function LineChart({ series, options, data, label, formatValue, referenceValue, referenceTimeS, dependencies }) {
  const containerRef = useRef();
  useEffect(() => {
    const axisStyle = {
      stroke: getThemeValue("muted"),
      font: `11px ${getThemeValue("font")}`,
      ticks: { show: false },
      grid: { stroke: getThemeValue("grid"), width: 1 },
    };
    const formatLegendValue = (_, value) => (value == null ? "" : formatValue(value));
    const plot = new uPlot(
      {
        ...options,
        width: containerRef.current.clientWidth,
        padding: [12, 18, 0, 0],
        tzDate: (timeS) => uPlot.tzDate(new Date(1000 * timeS), getTimeZone()),
        // By default, a series without a value at the cursor would show the nearest one that it has.
        cursor: { y: false, drag: { x: false }, dataIdx: (_, seriesIndex, cursorIndex) => cursorIndex },
        series: [
          { label: t("col.time"), value: (_, timeS) => (timeS == null ? "" : formatDayTime(1000 * timeS)) },
          ...series.map(({ key, ...style }) => ({ label: t(`line.${key}`), points: { show: false }, value: formatLegendValue, ...style })),
        ],
        axes: [
          { ...axisStyle, size: 40, space: 48, values: (_, timesS) => formatTimeTicks(timesS) },
          { ...axisStyle, size: 50, values: (_, values) => values.map(formatValue) },
        ],
        hooks: { drawAxes: [(instance) => drawReferenceLines(instance, referenceValue, referenceTimeS)] },
      },
      data,
      containerRef.current,
    );
    const resizeObserver = new ResizeObserver(([{ contentRect }]) => plot.setSize({ width: contentRect.width, height: options.height }));
    resizeObserver.observe(containerRef.current);
    return () => {
      resizeObserver.disconnect();
      plot.destroy();
    };
  }, [...dependencies, state.theme, state.language]);
  return html`<div class="plot" role="figure" aria-label=${label} ref=${containerRef}></div>`;
}

function drawReferenceLines(plot, value, timeS) {
  const { ctx: context, bbox } = plot;
  context.save();
  Object.assign(context, { strokeStyle: getThemeValue("muted"), lineWidth: devicePixelRatio });
  context.setLineDash([4 * devicePixelRatio, 4 * devicePixelRatio]);
  context.beginPath();
  const y = plot.valToPos(value, "y", true);
  context.moveTo(bbox.left, y);
  context.lineTo(bbox.left + bbox.width, y);
  if (timeS) {
    const x = plot.valToPos(timeS, "x", true);
    context.moveTo(x, bbox.top);
    context.lineTo(x, bbox.top + bbox.height);
  }
  context.stroke();
  context.restore();
}
