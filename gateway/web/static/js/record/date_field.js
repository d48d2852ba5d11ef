// A date or time input whose value comes from the URL.

import { html, useLayoutEffect, useRef } from "../state.js";

/** The page renders at each poll, which would erase a half-typed date. So `value` is written only when it changes. */
export function DateField({ value, ...attributes }) {
  const input = useRef();
  useLayoutEffect(() => {
    if (input.current.value !== value) input.current.value = value;
  }, [value]);
  return html`<input ref=${input} ...${attributes} />`;
}
