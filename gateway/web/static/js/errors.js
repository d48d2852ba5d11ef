// Errors in the page's language.

import { InputError, formatDateTime, hasTranslation, t } from "./i18n.js";
import { state } from "./state.js";

const TIMESTAMP_PATTERN = /^\d{4}-\d\d-\d\dT[\d:]+Z$/;

/** An error response. `detail` is an English message or a list of validation errors; `code` and `values` identify the message. */
export class ApiError extends Error {
  constructor(status, { detail, code, values }) {
    super(Array.isArray(detail) ? detail.map((item) => `${item.loc.at(-1)}: ${item.msg}`).join("; ") : detail);
    Object.assign(this, { status, detail, code, values });
  }
}

/** Describe an error. A response whose code has no text `error.CODE` is described by its status, followed by the server's message. */
export function describeError(error) {
  if (error instanceof InputError) return error.message;
  if (!(error instanceof ApiError)) return t(error.name === "TimeoutError" ? "error.timeout" : "error.unreachable");
  const { status, detail, code, values } = error;
  if (Array.isArray(detail)) return detail.map(describeInvalidField).join(" ");
  if (hasTranslation(`error.${code}`)) return t(`error.${code}`, formatValues(values));
  const summary = t(hasTranslation(`error.status.${status}`) ? `error.status.${status}` : `error.status.${status < 500 ? 400 : 500}`);
  if (!detail || status === 401 || status === 403 || status >= 500) return summary;
  return state.language === "en" ? `${detail[0].toUpperCase()}${detail.slice(1)}` : `${summary}（${detail}）`;
}

function formatValues(values = {}) {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, TIMESTAMP_PATTERN.test(value) ? formatDateTime(value) : value]));
}

function describeInvalidField({ loc, type, ctx: limits = {} }) {
  const name = loc.findLast((part) => typeof part === "string");
  const message = t(hasTranslation(`error.invalid.${type}`) ? `error.invalid.${type}` : "error.invalid.other", limits);
  return t("error.field", { field: hasTranslation(`field.${name}`) ? t(`field.${name}`) : name, message });
}
