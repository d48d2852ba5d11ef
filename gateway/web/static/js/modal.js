// Modal dialogs. Escape, Cancel and the browser's Back button all close them.

import { describeError } from "./errors.js";
import { TIME_INPUT, t } from "./i18n.js";
import { refreshState } from "./polling.js";
import { closeOnBack } from "./router.js";
import { html, state, updateState, useLayoutEffect, useRef, useState } from "./state.js";

/** A dialog that is open while it is rendered. `onClose` must stop rendering it. */
export function Modal({ title, className, onClose, children }) {
  const dialogRef = useRef();
  const onCloseRef = useRef();
  onCloseRef.current = onClose;
  useLayoutEffect(() => {
    dialogRef.current.showModal();
    return closeOnBack(() => onCloseRef.current());
  }, []);
  return html`<dialog ref=${dialogRef} class=${className} onclose=${onClose} aria-label=${title}>${children}</dialog>`;
}

/** An input whose label is the text `field.NAME`. */
export function Field({ name, ...attributes }) {
  const limits = attributes.type === TIME_INPUT.type ? TIME_INPUT : {};
  return html`<label>${t(`field.${name}`)}<input name=${name} ...${limits} ...${attributes} /></label>`;
}

/**
 * A form that passes its values to the asynchronous `onSubmit`, then closes or shows the error.
 * If `isWrite`, a reader is asked for another token before filling it in. `actions` are further buttons.
 */
export function FormDialog({ titleKey, onSubmit, onClose, isWrite = true, actions, children }) {
  const [{ isSubmitting, error }, setSubmission] = useState({});
  const isForbidden = isWrite && state.user?.role === "reader";
  useLayoutEffect(() => {
    if (isForbidden) queueMicrotask(() => updateState({ tokenPrompt: "write" }));
  }, []);
  const handleSubmit = async (event) => {
    event.preventDefault();
    setSubmission({ isSubmitting: true });
    try {
      await onSubmit(Object.fromEntries(new FormData(event.target)));
      await refreshState();
      onClose();
    } catch (submitError) {
      setSubmission({ error: submitError });
    }
  };
  return html`<${Modal} title=${t(titleKey)} onClose=${onClose}>
    <form onSubmit=${handleSubmit}>
      <h2>${t(titleKey)}</h2>
      ${isForbidden && html`<p class="notice">${t("error.status.403")}</p>`}
      ${children}
      ${error && html`<p class="error" role="alert">${isWrite && t("error.not_saved")} ${describeError(error)}</p>`}
      <footer>
        <button class="primary" disabled=${isSubmitting}>${t("confirm")}</button>
        <button type="button" onClick=${onClose}>${t("cancel")}</button>
        ${actions}
      </footer>
    </form>
  <//>`;
}
