// The health of a station's sensors.

import { Card } from "./components.js";
import { formatDateTime, formatShortTime, t } from "./i18n.js";
import { html, state } from "./state.js";

const isOverdue = (sensor) => Date.parse(sensor.due_by) < state.now;

/** Return whether a station has missed a report. `sensors` is the response of /sensors. */
export const isStationOverdue = (sensors) => sensors?.length > 0 && sensors.every(isOverdue);

/** Without `sensors`, as for a past time, only the faults of `risk` are listed. */
export function SensorsCard({ risk, sensors = [] }) {
  const sensorsByQuantity = new Map(sensors.map((sensor) => [sensor.quantity, sensor]));
  const quantities = new Set([...Object.keys(risk.sensors_out), ...sensorsByQuantity.keys()]);
  const getHealth = () => {
    if (risk.health !== "silent" && isStationOverdue(sensors)) return "overdue";
    return risk.health === "ok" && sensors.some(isOverdue) ? "degraded" : risk.health;
  };
  const renderSensor = (quantity) => {
    const [fault, sensor] = [risk.sensors_out[quantity], sensorsByQuantity.get(quantity)];
    const isSilent = sensor && isOverdue(sensor) && (!fault || fault === "silent");
    const status = isSilent ? t("sensors.silent_since", { time: formatShortTime(sensor.last_at) }) : t(fault ? `fault.${fault}` : "health.ok");
    return html`<dt>${t(`quantity.${quantity}`)}</dt><dd class=${fault || isSilent ? "overdue" : "healthy"}>${status}</dd>`;
  };
  const healthTag = html`<span class="tag ${getHealth() === "ok" ? "success" : ""}">${t(`health.${getHealth()}`)}</span>`;
  return html`<${Card} className="sensors" title=${t("sensors.title")} toolbar=${healthTag}>
    <dl class="properties">
      <dt>${t("col.last_reading")}</dt><dd>${formatDateTime(risk.observed_at)}</dd>
      ${[...quantities].map(renderSensor)}
    </dl>
    ${risk.outlook?.estimated && html`<p class="hint">${t("note.estimated")}</p>`}
  <//>`;
}
