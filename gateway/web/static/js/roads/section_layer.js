// Draws the sections on the map's canvas. Vertices are projected once, so that a redraw only scales them.

import { state } from "../state.js";

const MIN_STEP_PX = 1.5; // a vertex closer to the last one is not drawn
const DIMMED = -1;
const DRAWING_ORDER = ["CLEAR", "YELLOW", "UNKNOWN", "ORANGE", "RED"];
const WORLD_WIDTH_PX = 256; // at zoom 0
const projections = new WeakMap();

function projectVertices(coordinates) {
  if (!projections.has(coordinates)) {
    const points = new Float64Array(coordinates.length);
    for (let index = 0; index < points.length; index += 2) {
      const { x, y } = L.CRS.EPSG3857.latLngToPoint(L.latLng(coordinates[index + 1], coordinates[index]), 0);
      points.set([x, y], index);
    }
    projections.set(coordinates, points);
  }
  return projections.get(coordinates);
}

/** The sections in one view of the map, in CSS pixels. */
export class SectionLayer {
  constructor(sections, map) {
    this.sections = sections;
    this.points = sections.count ? projectVertices(sections.coordinates) : [];
    this.scale = 2 ** map.getZoom();
    this.origin = map.getPixelBounds().min;
    this.size = map.getSize();
  }

  getVertex(vertex) {
    return L.point(this.points[2 * vertex] * this.scale - this.origin.x, this.points[2 * vertex + 1] * this.scale - this.origin.y);
  }

  getStart(row) {
    return this.getVertex(this.sections.vertexOffsets[row]);
  }

  /** Call `visit(row, x0, y0, x1, y1)` for each line segment that may be in view. */
  visitSegments(visit) {
    const { points, scale, origin, size } = this;
    const { count, vertexOffsets } = this.sections;
    for (let row = 0; row < count; row++) {
      const lastVertex = vertexOffsets[row + 1] - 1;
      let x0 = points[2 * vertexOffsets[row]] * scale - origin.x;
      let y0 = points[2 * vertexOffsets[row] + 1] * scale - origin.y;
      for (let vertex = vertexOffsets[row] + 1; vertex <= lastVertex; vertex++) {
        const x1 = points[2 * vertex] * scale - origin.x;
        const y1 = points[2 * vertex + 1] * scale - origin.y;
        if (vertex < lastVertex && Math.abs(x1 - x0) + Math.abs(y1 - y0) < MIN_STEP_PX) continue;
        const isOutside = Math.max(x0, x1) < 0 || Math.min(x0, x1) > size.x || Math.max(y0, y1) < 0 || Math.min(y0, y1) > size.y;
        const crossesAntimeridian = Math.abs(x1 - x0) > (WORLD_WIDTH_PX * scale) / 2;
        if (!isOutside && !crossesAntimeridian) visit(row, x0, y0, x1, y1);
        x0 = x1;
        y0 = y1;
      }
    }
  }

  /** Draw the more severe levels last and wider, so that one bridge stays visible and colour is not the only cue. */
  drawSections(context, theme, severities, isDimmed, widthPx) {
    const paths = new Map([DIMMED, ...state.live.levels.keys()].map((key) => [key, new ThinnedPath()]));
    this.visitSegments((row, x0, y0, x1, y1) => paths.get(isDimmed[row] ? DIMMED : severities[row]).addSegment(x0, y0, x1, y1));
    const strokePath = (key, strokeStyle, lineWidth, dashes = []) => {
      Object.assign(context, { strokeStyle, lineWidth });
      context.setLineDash(dashes);
      context.stroke(paths.get(key).finishPath());
    };
    context.save();
    context.lineJoin = "bevel"; // round joins take longer to draw, and look the same at these widths
    strokePath(DIMMED, theme.road, widthPx);
    for (const level of DRAWING_ORDER) {
      const factor = { CLEAR: 0.6, UNKNOWN: 0.8, YELLOW: 0.9, ORANGE: 1.1, RED: 1.4 }[level];
      strokePath(state.live.levels.indexOf(level), theme[level], factor * widthPx, level === "UNKNOWN" ? [widthPx, 2 * widthPx] : []);
    }
    context.restore();
  }

  /** Return the row of the section nearest to `point`, if it is within `radiusPx`. Of equally near ones, the most severe. */
  findSection(point, radiusPx, severities) {
    let [nearestRow, minScore] = [undefined, Infinity];
    this.visitSegments((row, x0, y0, x1, y1) => {
      if (Math.min(x0, x1) - point.x > radiusPx || point.x - Math.max(x0, x1) > radiusPx) return;
      const distancePx = L.LineUtil.pointToSegmentDistance(point, L.point(x0, y0), L.point(x1, y1));
      const score = distancePx - severities[row] / 2;
      if (distancePx <= radiusPx && score < minScore) [nearestRow, minScore] = [row, score];
    });
    return nearestRow;
  }
}

/** A path that joins adjoining segments and omits the vertices that are too close to see. */
class ThinnedPath {
  path = new Path2D();
  hasPendingVertex = false;

  addSegment(x0, y0, x1, y1) {
    if (x0 !== this.endX || y0 !== this.endY) {
      this.finishPath().moveTo(x0, y0);
      this.drawnX = x0;
      this.drawnY = y0;
    }
    this.endX = x1;
    this.endY = y1;
    this.hasPendingVertex = true;
    if (Math.abs(x1 - this.drawnX) + Math.abs(y1 - this.drawnY) >= 2 * MIN_STEP_PX) this.finishPath();
  }

  finishPath() {
    if (this.hasPendingVertex) this.path.lineTo((this.drawnX = this.endX), (this.drawnY = this.endY));
    this.hasPendingVertex = false;
    return this.path;
  }
}
