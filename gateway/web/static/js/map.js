// The map. Leaflet handles panning and zooming. The network is drawn on one canvas, which scales to thousands of stations.

import { Icon, getStationUrl } from "./components.js";
import { formatKilometre, getDisplayName, t } from "./i18n.js";
import { LEGEND_LEVELS, getDisplayedForecast, getSeverity } from "./levels.js";
import { drawGraticule, drawLabels, drawMarkers, formatMarkerTemperature } from "./map_canvas.js";
import { describeRow, formatRange } from "./roads/section_detail.js";
import { SectionLayer } from "./roads/section_layer.js";
import { DIRECTIONS, findRow, getDisplayedSeverities, listRows, useSections } from "./roads/sections.js";
import { buildUrl, updateQuery } from "./router.js";
import { normaliseSearchText, parseSearch } from "./search.js";
import { getThemeValue, html, state, useEffect, useLayoutEffect, useRef } from "./state.js";

const HIT_RADIUS_PX = 18;
const MARKER_RADIUS_PX = 12;
const FULL_SIZE_SPACING_PX = 56; // markers shrink when their mean spacing is less than this
const MIN_MARKER_SCALE = 0.42;
const FULL_SIZE_MARKER_COUNT = 12; // up to this many markers, the spacing is measured over the whole map
const THEME_PROPERTIES = [...LEGEND_LEVELS, "map", "grid", "text", "muted", "road", "glyph", "font"];
const SECTION_HIT_RADIUS_PX = 10;
const ROAD_WIDTH_PX = 4; // with markers at full size
const KILOMETRE_ZOOM = 12;

const getPositionedStations = () => state.stations.filter((station) => station.has_position);

/** Stations that are not in `selectedStations` are dimmed, as are the sections that the search or the level filter excludes. */
export function NetworkMap({ selectedStations, searchText, levelFilter }) {
  const containerRef = useRef();
  const controllerRef = useRef();
  const { sections } = useSections();
  useLayoutEffect(() => {
    controllerRef.current = new MapController(containerRef.current, searchText);
    return () => controllerRef.current.destroy();
  }, []);
  useEffect(
    () => controllerRef.current.updateContent({ selectedStations, sections, searchText, levelFilter }),
    [selectedStations, sections, searchText, levelFilter, state.leadHours, state.theme, state.language, state.disconnectedAt && state.now],
  );
  const unpositionedCount = state.stations.length - getPositionedStations().length;
  return html`<div class="map-frame">
    <div class="map" ref=${containerRef} role="application" aria-label=${t("map.label")}></div>
    <button class="fit" title=${t("map.fit")} onClick=${() => controllerRef.current.resetView()}><${Icon} name="fit" /></button>
    ${unpositionedCount > 0 && html`<small class="unpositioned">${t("map.unpositioned", { count: unpositionedCount })}</small>`}
  </div>`;
}

/** Return a marker's position in the drawing order. UNKNOWN is drawn as high as RED, so that it is not hidden. */
function getZIndex({ isDimmed, level }) {
  return isDimmed ? -1 : getSeverity(level === "UNKNOWN" ? "RED" : level);
}

class MapController {
  constructor(container, searchText) {
    const { map_tiles: tileUrl, map_credit: attribution } = state.live;
    const options = { zoomAnimation: false, zoomSnap: 0.1, minZoom: 2, maxZoom: 15, attributionControl: false };
    this.map = L.map(container, options).setView([0, 0], 2);
    if (tileUrl) {
      L.tileLayer(tileUrl).addTo(this.map);
      L.DomUtil.create("small", "credit", container).textContent = attribution;
    }
    L.control.scale({ imperial: false }).addTo(this.map);
    this.canvas = L.DomUtil.create("canvas", "network", container);
    this.tooltip = L.DomUtil.create("div", "tooltip", container);
    Object.assign(this, { markers: [], roads: [], foundRows: [], sections: { count: 0, roads: [] }, searchText, isMovingByCode: false });
    this.map.on("move", () => this.isMovingByCode || this.drawNetwork());
    this.map.on("moveend", () => this.isMovingByCode || this.saveView());
    this.map.on("mousemove mouseout", (event) => this.updateTooltip(event.type === "mousemove" && this.findTarget(event)));
    this.map.on("click", (event) => {
      const target = this.findTarget(event);
      if (target) location.hash = target.url;
    });
    this.resizeObserver = new ResizeObserver(() => this.restoreView());
    this.resizeObserver.observe(container);
  }

  destroy() {
    this.resizeObserver.disconnect();
    this.map.off("moveend"); // the URL already belongs to the next page
    this.map.remove();
  }

  updateContent({ selectedStations, sections, searchText, levelFilter }) {
    const selection = new Set(selectedStations);
    const createMarker = (station) => ({ station, ...getDisplayedForecast(station), isDimmed: !selection.has(station) });
    const markers = getPositionedStations().map(createMarker).reverse().sort((a, b) => getZIndex(a) - getZIndex(b));
    const isNewSearch = searchText !== this.searchText;
    const isNewExtent = markers.length !== this.markers.length || sections.version !== this.sections.version;
    const severities = getDisplayedSeverities(sections);
    const { terms } = parseSearch(searchText);
    const isDimmed = severities.map((severity) => Boolean(levelFilter) && state.live.levels[severity] !== levelFilter);
    const isNamed = (road) => normaliseSearchText(road.name) === terms.join(" "); // "A1" then does not find A12
    const hasNamedRoad = sections.roads.some(isNamed);
    const roads = sections.roads.map((road) => {
      const isFound = hasNamedRoad ? isNamed(road) : terms.every((term) => normaliseSearchText(road.name).includes(term));
      if (!isFound) isDimmed.fill(1, road.start_row, road.end_row);
      const severity = severities.subarray(road.start_row, road.end_row).reduce((a, b) => Math.max(a, b));
      return { ...road, isFound, level: state.live.levels[severity] };
    });
    if (isNewSearch || isNewExtent) this.foundRows = [];
    Object.assign(this, { markers, sections, severities, isDimmed, roads, searchText });
    if (isNewSearch) this.resetView();
    else if (isNewExtent) this.restoreView();
    else this.drawNetwork();
  }

  saveView() {
    const { lat, lng } = this.map.getCenter();
    updateQuery({ map: `${lat.toFixed(4)},${lng.toFixed(4)},${this.map.getZoom().toFixed(1)}` });
  }

  resetView() {
    if (state.query.has("map")) updateQuery({ map: null });
    this.restoreView();
  }

  /** Show the view that the URL holds or, without one, what the search finds. */
  restoreView() {
    const [latitude, longitude, zoom] = (state.query.get("map") ?? "").split(",").map(Number);
    this.isMovingByCode = true;
    this.map.invalidateSize({ debounceMoveend: false });
    if (Number.isFinite(latitude + longitude + zoom)) this.map.setView([latitude, longitude], zoom, { animate: false });
    else this.fitSearchResults();
    this.isMovingByCode = false;
    this.drawNetwork();
  }

  fitSearchResults() {
    const { sections, searchText } = this;
    const { kilometre } = parseSearch(searchText);
    const getPosition = (row) => [1, 0].map((axis) => sections.coordinates[2 * sections.vertexOffsets[row] + axis]);
    const rowsByRoad = this.roads.filter((road) => road.isFound).map(listRows);
    const kilometreRows = kilometre === null ? [] : rowsByRoad.map((rows) => findRow(sections, rows, kilometre)).filter((row) => row !== undefined);
    const markers = this.markers.filter((marker) => !searchText.trim() || !marker.isDimmed);
    const stationPositions = markers.map(({ station }) => [station.latitude, station.longitude]);
    const positions = kilometreRows.length ? kilometreRows.map(getPosition) : [...stationPositions, ...rowsByRoad.flat().map(getPosition)];
    const maxZoom = kilometreRows.length ? KILOMETRE_ZOOM : KILOMETRE_ZOOM - 1;
    if (positions.length) this.map.fitBounds(positions, { padding: [36, 36], maxZoom, animate: false });
    this.foundRows = kilometreRows;
  }

  /** Return the `point`, the tooltip `lines` and the `url` of the marker near a mouse event or else of the section, if any. */
  findTarget({ containerPoint }) {
    const getDistance = (marker) => marker.point?.distanceTo(containerPoint);
    const [marker] = this.markers.filter((other) => getDistance(other) < HIT_RADIUS_PX).sort((a, b) => getDistance(a) - getDistance(b));
    if (marker) {
      const { station, level, point } = marker;
      const lines = [getDisplayName(station), `${station.road} ${formatKilometre(station.kilometre)}`, `${t(`level.${level}`)} ${formatMarkerTemperature(marker)}`];
      return { point, lines, url: getStationUrl(station.id) };
    }
    const { sections, severities } = this;
    const row = this.layer?.findSection(containerPoint, SECTION_HIT_RADIUS_PX, severities);
    if (row === undefined) return undefined;
    const road = this.roads.find((other) => row < other.end_row);
    const direction = sections.direction[row] ? DIRECTIONS[sections.direction[row]] : null;
    const lines = [
      `${road.name} ${direction ? t(`run.direction.${direction}`) : ""}`,
      formatRange(sections.startKm[row], sections.endKm[row]),
      [t(`level.${state.live.levels[severities[row]]}`), describeRow(sections, row)].filter(Boolean).join(" · "),
    ];
    return { point: containerPoint, lines, url: buildUrl("roads", { road: road.key, direction, km: String(sections.startKm[row]), lead: state.leadHours || null }) };
  }

  updateTooltip(target) {
    this.map.getContainer().classList.toggle("hovering", Boolean(target));
    if (!target) return;
    const { point, lines } = target;
    this.tooltip.textContent = lines.join("\n");
    const size = this.map.getSize();
    this.tooltip.style.left = `${Math.min(point.x + 16, size.x - this.tooltip.offsetWidth - 4)}px`;
    this.tooltip.style.top = `${point.y + (point.y > size.y - 90 ? -80 : 14)}px`;
  }

  drawNetwork() {
    const size = this.map.getSize();
    Object.assign(this.canvas, { width: size.x * devicePixelRatio, height: size.y * devicePixelRatio });
    const context = this.canvas.getContext("2d");
    const theme = Object.fromEntries(THEME_PROPERTIES.map((name) => [name, getThemeValue(name)]));
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
    for (const marker of this.markers) marker.point = this.map.latLngToContainerPoint([marker.station.latitude, marker.station.longitude]);
    const margin = L.point(MARKER_RADIUS_PX, MARKER_RADIUS_PX);
    const viewport = L.bounds(margin.multiplyBy(-1), size.add(margin));
    const visibleMarkers = this.markers.filter(({ point }) => viewport.contains(point));
    const scale = computeMarkerScale(visibleMarkers, size);
    if (!state.live.map_tiles) drawGraticule(context, theme, this.map);
    this.layer = new SectionLayer(this.sections, this.map);
    this.layer.drawSections(context, theme, this.severities, this.isDimmed, ROAD_WIDTH_PX * scale);
    Object.assign(context, { strokeStyle: theme.text, lineWidth: 2 });
    for (const { x, y } of this.foundRows.map((row) => this.layer.getStart(row))) context.stroke(new Path2D(`M${x - 9} ${y}a9 9 0 1 0 18 0 9 9 0 1 0-18 0`));
    drawMarkers(context, theme, visibleMarkers, scale);
    drawLabels(context, theme, visibleMarkers, this.roads, this.layer, scale);
  }
}

function computeMarkerScale(markers, mapSize) {
  const extent = markers.length > FULL_SIZE_MARKER_COUNT ? L.bounds(markers.map(({ point }) => point)).getSize() : mapSize;
  const spacingPx = (extent.x + extent.y) / 2 / Math.sqrt(markers.length || 1);
  return Math.min(1, Math.max(MIN_MARKER_SCALE, spacingPx / FULL_SIZE_SPACING_PX));
}
