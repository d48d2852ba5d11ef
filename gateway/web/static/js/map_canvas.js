// Draws the network on the map's canvas.
// A marker is { station, level, surfaceTempC, isEstimated, isDimmed, point }, with `point` in CSS pixels.
// A road is { name, level, isFound, start_row, end_row }.

import { formatTemperature, getDisplayName } from "./i18n.js";
import { LEGEND_LEVELS, LEVEL_SYMBOLS } from "./levels.js";

const GRATICULE_STEPS_DEG = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30];
const MIN_GRATICULE_SPACING_PX = 90;
const MAX_LABELLED_MARKERS = 60; // with more markers in view, labels would hide them
const MAX_LABELLED_ROADS = 12;
const ROAD_LABEL_FRACTIONS = [0.5, 0.3, 0.7, 0.15, 0.85, 0.4, 0.6]; // of the road's sections in view, in order of preference
const MAX_AVOIDED_SECTIONS = 3000; // labels avoid at most this many, which bounds the time to place them
const CONTROLS_BOX = [0, 0, 46, 114]; // the zoom and fit buttons, as [x, y, width, height]
const CELL_PX = 3;
const [CELL_FREE, CELL_ROAD, CELL_OCCUPIED] = [0, 1, 2];

function strokeSegments(context, segments, colour, width) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.beginPath();
  for (const [start, end] of segments) {
    context.moveTo(start.x, start.y);
    context.lineTo(end.x, end.y);
  }
  context.stroke();
}

export const formatMarkerTemperature = ({ surfaceTempC, isEstimated }) => (surfaceTempC == null ? "" : `${isEstimated ? "≈" : ""}${formatTemperature(surfaceTempC)}`);

export function drawGraticule(context, theme, map) {
  const [bounds, size] = [map.getBounds(), map.getSize()];
  const pixelsPerDegree = size.x / (bounds.getEast() - bounds.getWest());
  const stepDeg = GRATICULE_STEPS_DEG.find((step) => step * pixelsPerDegree > MIN_GRATICULE_SPACING_PX) ?? GRATICULE_STEPS_DEG.at(-1);
  const formatCoordinate = (value, hemispheres) => `${Number(Math.abs(value).toFixed(2))}°${hemispheres[Number(value < 0)]}`;
  Object.assign(context, { font: `10px ${theme.font}`, fillStyle: theme.muted });
  for (let longitude = Math.ceil(bounds.getWest() / stepDeg) * stepDeg; longitude < bounds.getEast(); longitude += stepDeg) {
    const { x } = map.latLngToContainerPoint([0, longitude]);
    strokeSegments(context, [[{ x, y: 0 }, { x, y: size.y }]], theme.grid, 1);
    if (x > 50 && x < size.x - 50) context.fillText(formatCoordinate(longitude, "EW"), x + 4, 10);
  }
  for (let latitude = Math.ceil(bounds.getSouth() / stepDeg) * stepDeg; latitude < bounds.getNorth(); latitude += stepDeg) {
    const { y } = map.latLngToContainerPoint([latitude, 0]);
    strokeSegments(context, [[{ x: 0, y }, { x: size.x, y }]], theme.grid, 1);
    if (y > 36) context.fillText(formatCoordinate(latitude, "NS"), size.x - 42, y - 7);
  }
}

/** Render each level's symbol once as a sprite, and copy it to whole device pixels for each marker. */
export function drawMarkers(context, theme, markers, scale) {
  const radius = Math.ceil(14 * scale * devicePixelRatio);
  const sprites = Object.fromEntries(LEGEND_LEVELS.map((level) => [level, createSprite(level, theme, radius, scale * devicePixelRatio)]));
  context.save();
  context.resetTransform();
  for (const { point, level, isDimmed } of markers) {
    context.globalAlpha = isDimmed ? 0.25 : 1;
    context.drawImage(sprites[level], Math.round(point.x * devicePixelRatio) - radius, Math.round(point.y * devicePixelRatio) - radius);
  }
  context.restore();
}

function createSprite(level, theme, radius, scale) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * radius, height: 2 * radius });
  const context = canvas.getContext("2d");
  const outline = new Path2D(LEVEL_SYMBOLS[level].outline);
  context.setTransform(scale, 0, 0, scale, radius, radius);
  Object.assign(context, { fillStyle: theme[level], strokeStyle: theme.map, lineWidth: 4, lineCap: "round", lineJoin: "round" });
  context.stroke(outline);
  context.fill(outline);
  Object.assign(context, { strokeStyle: theme.glyph, lineWidth: 2.2 });
  context.stroke(new Path2D(LEVEL_SYMBOLS[level].glyph));
  return canvas;
}

/** A raster of what is drawn where, so that a collision test costs the same for any number of labels. */
class OccupancyGrid {
  constructor(size) {
    this.size = size;
    this.columnCount = Math.ceil(size.x / CELL_PX);
    this.cells = new Uint8Array(this.columnCount * Math.ceil(size.y / CELL_PX));
  }

  /** Return a view of the cells of each row that a box covers. */
  getRows([x, y, width, height]) {
    const [left, right] = [Math.max(0, x), Math.min(this.size.x, x + width)].map((edge) => Math.round(edge / CELL_PX));
    const rows = [];
    for (let row = Math.max(0, Math.round(y / CELL_PX)); row < Math.round((y + height) / CELL_PX); row++) {
      rows.push(this.cells.subarray(row * this.columnCount + left, row * this.columnCount + Math.max(left, right)));
    }
    return rows;
  }

  fillBox(box, value = CELL_OCCUPIED) {
    for (const row of this.getRows(box)) row.fill(value);
  }

  /** Reserve and return the first candidate that is free or, failing that, the first that covers only a road. */
  reserveBox(candidates) {
    const boxes = candidates.filter(([x, y, width, height]) => x > 2 && y > 16 && x + width < this.size.x - 2 && y + height < this.size.y - 2);
    const findBox = (maxValue) => boxes.find((box) => this.getRows(box).every((row) => row.every((cell) => cell <= maxValue)));
    const box = findBox(CELL_FREE) ?? findBox(CELL_ROAD);
    if (box) this.fillBox(box);
    return box;
  }
}

/** Draw the labels that fit without overlap: those of stations by descending severity, then those of the longest roads in view. */
export function drawLabels(context, theme, markers, roads, layer, scale) {
  const grid = new OccupancyGrid(layer.size);
  const radius = 11 * scale;
  const selectedMarkers = markers.filter((marker) => !marker.isDimmed).reverse();
  const hasStationLabels = selectedMarkers.length <= MAX_LABELLED_MARKERS;
  const visibleRows = [];
  layer.visitSegments((row, x0, y0, x1, y1) => {
    if (visibleRows.at(-1) !== row) visibleRows.push(row);
    if (hasStationLabels && visibleRows.length < MAX_AVOIDED_SECTIONS) grid.fillBox([(x0 + x1) / 2 - 2, (y0 + y1) / 2 - 2, 4, 4], CELL_ROAD);
  });
  grid.fillBox(CONTROLS_BOX);
  for (const { point } of markers) grid.fillBox([point.x - radius, point.y - radius, 2 * radius, 2 * radius]);
  if (hasStationLabels) drawStationLabels(context, theme, grid, selectedMarkers, radius + 2);
  drawRoadLabels(context, theme, grid, selectLongestRoads(roads, visibleRows), layer);
}

/** Return the found roads with the most of `visibleRows`, which ascend, each with those `rows`. */
function selectLongestRoads(roads, visibleRows) {
  let end = 0;
  const withRows = roads.map((road) => {
    const start = end;
    while (visibleRows[end] < road.end_row) end++;
    return { ...road, rows: visibleRows.slice(start, end) };
  });
  return withRows.filter(({ isFound, rows }) => isFound && rows.length > 2).sort((a, b) => b.rows.length - a.rows.length).slice(0, MAX_LABELLED_ROADS);
}

/** A label stands beside its road, where it hides no section. */
function drawRoadLabels(context, theme, grid, roads, layer) {
  context.font = `600 10.5px ${theme.font}`;
  for (const { name, level, rows } of roads) {
    const width = context.measureText(name).width + 12;
    const points = ROAD_LABEL_FRACTIONS.map((fraction) => layer.getStart(rows[Math.floor(fraction * rows.length)]));
    const box = grid.reserveBox(points.flatMap(({ x, y }) => [[x + 5, y + 5], [x - width - 5, y + 5], [x + 5, y - 23], [x - width - 5, y - 23]]).map((corner) => [...corner, width, 18]));
    if (!box) continue;
    Object.assign(context, { fillStyle: theme.road, strokeStyle: theme[level], lineWidth: 1 });
    context.beginPath();
    context.roundRect(...box, 4);
    context.fill();
    context.stroke();
    context.fillStyle = theme.text;
    context.fillText(name, box[0] + 6, box[1] + 9.5);
  }
}

/** Label each marker with its name and temperature, or with the temperature alone if both do not fit. */
function drawStationLabels(context, theme, grid, markers, gap) {
  Object.assign(context, { font: `11.5px ${theme.font}`, fillStyle: theme.text, strokeStyle: theme.map, lineWidth: 4 });
  for (const marker of markers) {
    const { station, point } = marker;
    const temperature = formatMarkerTemperature(marker);
    for (const text of [`${getDisplayName(station)} ${temperature}`, temperature].filter(Boolean)) {
      const { width } = context.measureText(text);
      const offsets = [
        ...[-7, -19, 5].flatMap((y) => [[gap, y], [-gap - width, y]]),
        ...[-gap - 14, gap].flatMap((y) => [[-width / 2, y], [-8, y], [8 - width, y]]),
      ];
      const box = grid.reserveBox(offsets.map(([x, y]) => [point.x + x, point.y + y, width, 14]));
      if (!box) continue;
      context.strokeText(text, box[0], box[1] + 7);
      context.fillText(text, box[0], box[1] + 7);
      break;
    }
  }
}
