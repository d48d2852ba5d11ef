// The console's global state. Change it through `updateState`, which notifies the listeners and so renders the page.

import htm from "../vendor/htm/htm.mjs";
import { h } from "../vendor/preact/preact.mjs";

export * from "../vendor/preact/hooks.mjs";
export * from "../vendor/preact/preact.mjs";
export const html = htm.bind(h);

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;

export const state = {
  live: null, // the latest response of /live, without `stations` and `order`
  stations: [], // in descending order of severity
  stationsById: new Map(),
  dataVersion: 0, // incremented whenever `stations` changes
  now: 0, // the server's time, in epoch milliseconds
  disconnectedAt: null, // the server's time at the last successful poll; null while connected
  page: "", // the URL's page and query; change them through router.js
  query: new URLSearchParams(),
  leadHours: 0, // the slider's value, which is `lead` in the query
  dialog: null,
  mutationCount: 0, // incremented after each successful write request
  user: null, // the latest response of /me
  tokenPrompt: null, // why the token dialog is open: "required", "write" or "change"
  isUnauthorized: false, // whether the server refused the latest poll
  language: localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en"),
  theme: localStorage.theme ?? "dark",
  officer: localStorage.officer ?? "",
  sound: localStorage.sound ?? "off",
};

export const listeners = [];

export function updateState(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

/** Update the state, and persist `changes` in local storage. */
export function savePreferences(changes) {
  Object.assign(localStorage, changes);
  updateState(changes);
}

/** Return the value of the CSS custom property `--name` in the current theme. */
export const getThemeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
