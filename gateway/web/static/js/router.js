// The URL's fragment holds the whole view, as #PAGE?QUERY, so that reload, Back and a shared link all restore it.

import { state, updateState } from "./state.js";

export const MAX_LEAD_HOURS = 48;
const MIN_WRITE_INTERVAL_MS = 300; // browsers refuse history updates beyond 100 in 30 seconds
const dialogClosers = new Set();
let writeTimer = null;
let isLeavingDialogEntry = false;

/** Encode `values` without those that are null, undefined, false or "". An array repeats its key. */
export function encodeQuery(values) {
  const entries = Object.entries(values).flatMap(([key, value]) => [value].flat().map((item) => [key, item]));
  return new URLSearchParams(entries.filter(([, value]) => value != null && value !== false && value !== "")).toString();
}

export function buildUrl(page, values = {}) {
  const queryString = encodeQuery(values);
  return `#${page}${queryString && "?"}${queryString}`;
}

/** Merge `changes` into the page's query. Null or "" removes a key. With `push`, Back returns to the previous view. */
export function updateQuery(changes, { push = false } = {}) {
  const url = buildUrl(state.page, { ...Object.fromEntries(state.query), ...changes });
  if (push) {
    writeUrl();
    history.pushState(null, "", url);
  }
  updateState(parseUrl(url));
  if (writeTimer !== null) return;
  writeUrl();
  writeTimer = setTimeout(() => {
    writeTimer = null;
    writeUrl();
  }, MIN_WRITE_INTERVAL_MS);
}

function writeUrl() {
  const url = buildUrl(state.page, Object.fromEntries(state.query));
  if (url !== (location.hash || "#")) history.replaceState(history.state, "", url);
}

function parseUrl(url) {
  const [page, ...queryParts] = url.slice(1).split("?");
  const query = new URLSearchParams(queryParts.join("?"));
  return { page, query, leadHours: Math.min(MAX_LEAD_HOURS, Math.max(0, Math.trunc(query.get("lead")) || 0)) };
}

export function startRouter() {
  history.replaceState(null, ""); // a reload closes any dialog
  Object.assign(state, parseUrl(location.hash));
  addEventListener("popstate", handleNavigation);
  addEventListener("click", writeUrl, { capture: true }); // complete a throttled write before a link is followed
}

function handleNavigation() {
  if (isLeavingDialogEntry) {
    isLeavingDialogEntry = false;
    writeUrl(); // the dialog may have changed the view
  } else {
    const previous = { page: state.page, id: state.query.get("id") };
    for (const closeDialog of dialogClosers) closeDialog();
    updateState(parseUrl(location.hash));
    if (state.page !== previous.page || state.query.get("id") !== previous.id) scrollTo(0, 0);
  }
  syncDialogEntry();
}

/** Make Back call `closeDialog` instead of leaving the page, until the returned function is called. */
export function closeOnBack(closeDialog) {
  dialogClosers.add(closeDialog);
  syncDialogEntry();
  return () => {
    dialogClosers.delete(closeDialog);
    syncDialogEntry();
  };
}

/** Keep one extra history entry while any dialog is open. */
function syncDialogEntry() {
  if (isLeavingDialogEntry || dialogClosers.size > 0 === Boolean(history.state?.isDialog)) return;
  if (dialogClosers.size > 0) return history.pushState({ isDialog: true }, "");
  isLeavingDialogEntry = true;
  history.back();
}
