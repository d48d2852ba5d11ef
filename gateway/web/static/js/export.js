// Files of exactly what a page displays. They are built in the browser, so they follow its selection and need no connection.

import { saveBlob } from "./api.js";
import { Icon } from "./components.js";
import { formatOffsetTime } from "./i18n.js";
import { html } from "./state.js";

const BYTE_ORDER_MARK = "\ufeff"; // Excel needs it to detect UTF-8

/** Convert a cell to text in the network's time zone. An apostrophe stops a spreadsheet from evaluating text as a formula. */
function formatCell(value) {
  if (value instanceof Date) return formatOffsetTime(value);
  if (typeof value !== "string") return String(value ?? "");
  const text = value.replace(/\s+/g, " ").trim();
  return `"${(/^[=+\-@]/.test(text.normalize("NFKC")) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

function saveCsv(records, fileStem) {
  const lines = [Object.keys(records[0]), ...records.map((record) => Object.values(record).map(formatCell))];
  saveBlob(new Blob([BYTE_ORDER_MARK, ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" }), `${fileStem}.csv`);
}

function saveGeoJson(records, fileStem) {
  const features = records.map((record) => ({
    type: "Feature",
    id: record.id,
    geometry: record.latitude == null ? null : { type: "Point", coordinates: [record.longitude, record.latitude] },
    properties: record,
  }));
  saveBlob(new Blob([JSON.stringify({ type: "FeatureCollection", features })], { type: "application/geo+json" }), `${fileStem}.geojson`);
}

/** Saves `items` as `format`, "CSV" or "GeoJSON". `toRecord` converts an item to an object of columns, with times as Dates. */
export function ExportButton({ format = "CSV", fileStem, items, toRecord }) {
  const saveFile = () => (format === "CSV" ? saveCsv : saveGeoJson)(items.map(toRecord), fileStem);
  return html`<button class="flat" disabled=${!items.length} onClick=${saveFile}><${Icon} name="download" />${format}</button>`;
}

export const toDate = (time) => (time == null ? null : new Date(time));
