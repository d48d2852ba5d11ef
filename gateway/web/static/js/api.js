// The client of the JSON API. The access token is kept in session storage, so it lasts as long as the tab.

import { ApiError } from "./errors.js";
import { encodeQuery } from "./router.js";
import { state, updateState, useEffect, useState } from "./state.js";

export { ApiError };

const REQUEST_TIMEOUT_MS = 8000;
const RETRY_INTERVAL_MS = 5000;
const DOWNLOAD_URL_LIFETIME_MS = 60_000;
const MAX_CACHED_RESULTS = 40;
const cachedResults = new Map(); // by request, least recently received first

/** Send a request and return its response, or throw ApiError. `options` are those of fetch, plus `token` and `timeoutMs`. */
export async function sendRequest(path, query = {}, { token = sessionStorage.token, timeoutMs = REQUEST_TIMEOUT_MS, ...options } = {}) {
  const response = await fetch(`api/v1/${path}?${encodeQuery(query)}`, {
    signal: AbortSignal.timeout(timeoutMs),
    ...options,
    headers: { ...options.headers, ...(token && { authorization: `Bearer ${token}` }) },
  });
  if (response.ok) return response;
  throw new ApiError(response.status, await response.json().catch(() => ({ detail: response.statusText })));
}

export async function getJson(path, query, options) {
  return (await sendRequest(path, query, options)).json();
}

/** Send a write request. If it succeeds every `useApiQuery` is repeated, and if the token is refused the user is asked for another. */
export async function postJson(path, body, options) {
  try {
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body), ...options };
    const response = await sendRequest(path, {}, request);
    updateState({ mutationCount: state.mutationCount + 1 });
    return response;
  } catch (error) {
    if (error.status === 401 || error.status === 403) updateState({ tokenPrompt: error.status === 401 ? "required" : "write" });
    throw error;
  }
}

/** Save a response as a file. This uses fetch because a plain link cannot send the token. */
export async function downloadFile(path, query = {}, fileName = path) {
  saveBlob(await (await sendRequest(path, query, { signal: null })).blob(), fileName);
}

export function saveBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_LIFETIME_MS);
}

/**
 * Return `{ data, error, receivedAt }` of a GET request, or `{}` while it loads or if `path` is null.
 * The request is repeated when `version` changes, after a write, when the connection changes, and periodically while the server fails.
 * `data` is the last good response to the same path and query, even from an earlier visit to the page, and `receivedAt` is its time.
 */
export function useApiQuery(path, query, version, options) {
  const requestKey = JSON.stringify([path, query]);
  const [result, setResult] = useState({});
  const [retryCount, setRetryCount] = useState(0);
  useEffect(() => {
    if (!path) return;
    let isCurrent = true;
    let retryTimer;
    const handleData = (data) => {
      if (!isCurrent) return;
      cachedResults.delete(requestKey);
      cachedResults.set(requestKey, { data, receivedAt: state.now });
      if (cachedResults.size > MAX_CACHED_RESULTS) cachedResults.delete(cachedResults.keys().next().value);
      setResult({ requestKey, ...cachedResults.get(requestKey) });
    };
    const handleError = (error) => {
      if (!isCurrent) return;
      setResult({ requestKey, ...cachedResults.get(requestKey), error });
      const isPermanent = error.status < 500 && error.status !== 429;
      if (!isPermanent) retryTimer = setTimeout(() => setRetryCount(retryCount + 1), RETRY_INTERVAL_MS);
    };
    getJson(path, query, options).then(handleData, handleError);
    return () => {
      isCurrent = false;
      clearTimeout(retryTimer);
    };
  }, [requestKey, version, retryCount, state.mutationCount, state.disconnectedAt]);
  return result.requestKey === requestKey ? result : (cachedResults.get(requestKey) ?? {});
}
