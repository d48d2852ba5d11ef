// The messages that have not been delivered, which can be retried or dropped, and the receivers.

import { postJson, useApiQuery } from "../api.js";
import { Card, Placeholder, StaleNotice, describeError } from "../components.js";
import { formatDateTime, formatShortTime, t } from "../i18n.js";
import { Field, FormDialog } from "../modal.js";
import { html, savePreferences, state, useEffect, useState } from "../state.js";

const REFRESH_INTERVAL_MS = 3000;
const TEST_TIMEOUT_MS = 70_000;

export function DeliveriesPage() {
  const [refreshCount, setRefreshCount] = useState(0);
  const [dialog, setDialog] = useState(null);
  const result = useApiQuery("deliveries", {}, refreshCount);
  useEffect(() => {
    const timer = setTimeout(() => setRefreshCount((count) => count + 1), REFRESH_INTERVAL_MS);
    return () => clearTimeout(timer);
  }, [result.receivedAt, result.data, result.error]);
  if (!result.data) return html`<main class="deliveries"><${Placeholder} error=${result.error} /></main>`;

  const { receivers, deliveries, total } = result.data;
  const failures = deliveries.filter((delivery) => delivery.status !== "pending");
  // The ids are those on the screen, so that a failure that arrives while a dialog is open is not dropped unseen.
  const renderActions = (selection, suffix = "") => html`
    ${receivers.length > 0 && html`<button onClick=${() => setDialog({ Dialog: RetryDialog, selection })}>${t(`deliveries.retry${suffix}`)}</button>`}
    <button class="flat" onClick=${() => setDialog({ Dialog: DropDialog, selection })}>${t(`deliveries.drop${suffix}`)}</button>`;
  return html`<main class="deliveries">
    <${StaleNotice} result=${result} />
    <${Card} title=${t("deliveries.undelivered")} toolbar=${failures.length > 1 && renderActions(failures, "_all")}>
      ${total === 0 && html`<p class="empty">${t("deliveries.none")}</p>`}
      <ul>${deliveries.map((delivery) => html`<${DeliveryItem} key=${delivery.id} delivery=${delivery} actions=${renderActions([delivery])} />`)}</ul>
      ${total > deliveries.length && html`<p class="empty">${t("deliveries.limit", { count: deliveries.length, total })}</p>`}
    <//>
    <${Card} title=${t("deliveries.receivers")}>
      ${receivers.length === 0 && html`<p class="empty">${t("deliveries.no_receivers")}</p>`}
      <ul>${receivers.map((receiver) => html`<${ReceiverItem} key=${receiver.id} receiver=${receiver} />`)}</ul>
    <//>
    ${dialog && html`<${dialog.Dialog} selection=${dialog.selection} receivers=${receivers} onClose=${() => setDialog(null)} />`}
  </main>`;
}

function DeliveryItem({ delivery, actions }) {
  const facts = [
    delivery.receiver,
    t("deliveries.queued", { time: formatDateTime(delivery.queued_at) }),
    delivery.attempts > 0 && t("deliveries.attempts", { count: delivery.attempts }),
    delivery.superseded && t("deliveries.superseded"),
    delivery.next_attempt_at && t("deliveries.next_attempt", { time: formatShortTime(delivery.next_attempt_at) }),
  ];
  return html`<li>
    <div>
      <p><span class="tag ${delivery.status}">${t(`deliveries.status.${delivery.status}`)}</span> <b>${delivery.headline[state.language] ?? delivery.road}</b></p>
      <p class="hint">${facts.filter(Boolean).join(" · ")}</p>
      ${delivery.error && html`<p><code>${delivery.error}</code></p>`}
    </div>
    <div class="toolbar">${actions}</div>
  </li>`;
}

function ReceiverItem({ receiver }) {
  const [{ isSending, outcome }, setTest] = useState({});
  const sendTest = async () => {
    setTest({ isSending: true });
    try {
      const [{ error }] = await (await postJson("receivers/test", { receivers: [receiver.id] }, { timeoutMs: TEST_TIMEOUT_MS })).json();
      setTest({ outcome: () => (error ? t("deliveries.test_failed", { error }) : t("deliveries.test_sent")) });
    } catch (error) {
      setTest({ outcome: () => describeError(error) });
    }
  };
  const facts = [
    t(`channel.${receiver.type}`),
    receiver.delivered_at ? t("deliveries.last_delivery", { time: formatDateTime(receiver.delivered_at) }) : t("deliveries.never"),
    receiver.waiting > 0 && t("deliveries.waiting_count", { count: receiver.waiting }),
    receiver.failed > 0 && t("deliveries.failed_count", { count: receiver.failed }),
  ];
  return html`<li>
    <div>
      <p><b>${receiver.name}</b></p>
      <p class="hint">${facts.filter(Boolean).join(" · ")}</p>
      <p role="status">${outcome?.()}</p>
    </div>
    ${state.user?.role === "administrator" && html`<button disabled=${isSending} onClick=${sendTest}>${t("deliveries.test")}</button>`}
  </li>`;
}

function RetryDialog({ selection, receivers, onClose }) {
  const receiverIds = new Set(receivers.map((receiver) => receiver.id));
  const hasReceiver = (delivery) => receiverIds.has(delivery.id.split("/")[0]);
  const handleSubmit = ({ receiver }) => {
    const current = selection.filter((delivery) => !delivery.superseded);
    const ids = (current.length > 0 ? current : selection).filter((delivery) => receiver || hasReceiver(delivery)).map((delivery) => delivery.id);
    return postJson("deliveries/retry", { ids, receiver });
  };
  return html`<${FormDialog} titleKey="deliveries.retry" onSubmit=${handleSubmit} onClose=${onClose}>
    <label>${t("deliveries.send_to")}
      <select name="receiver">
        ${selection.some(hasReceiver) && html`<option value="">${t("deliveries.same_receiver")}</option>`}
        ${receivers.map((receiver) => html`<option value=${receiver.id}>${receiver.name}</option>`)}
      </select>
    </label>
  <//>`;
}

function DropDialog({ selection, onClose }) {
  const handleSubmit = ({ by = "" }) => {
    if (by) savePreferences({ officer: by });
    return postJson("deliveries/drop", { ids: selection.map((delivery) => delivery.id), by });
  };
  return html`<${FormDialog} titleKey="deliveries.drop" onSubmit=${handleSubmit} onClose=${onClose}>
    <p>${t("deliveries.drop_warning", { count: selection.length })}</p>
    ${!state.user?.name && html`<${Field} name="by" required maxlength="80" defaultValue=${state.officer} />`}
  <//>`;
}
