// The audible notification.

import { getUnacknowledgedAlerts } from "./alerts.js";
import { state } from "./state.js";

const TONE_FREQUENCIES_HZ = [880, 660, 880];
const TONE_INTERVAL_S = 0.25;
const TONE_DURATION_S = 0.18;
const TONE_GAIN = 0.2;
let notifiedKeys = new Set();
let audioContext;

/** Play the chime when an alert newly needs acknowledgement, when a warning appears or the connection is lost, and when sound is enabled. */
export function notifyNewEvents() {
  const isEnabled = state.sound === "on";
  const alertKeys = getUnacknowledgedAlerts().map((alert) => alert.id + alert.asked_at);
  const eventKeys = isEnabled ? ["enabled", ...alertKeys, ...(state.live?.trouble ?? []), ...(state.disconnectedAt ? ["disconnected"] : [])] : [];
  const hasNewEvent = eventKeys.some((key) => !notifiedKeys.has(key));
  notifiedKeys = new Set(eventKeys);
  if (hasNewEvent) playChime();
}

function playChime() {
  audioContext ??= new AudioContext();
  audioContext.resume();
  for (const [index, frequency] of TONE_FREQUENCIES_HZ.entries()) {
    const oscillator = new OscillatorNode(audioContext, { frequency });
    const startS = audioContext.currentTime + index * TONE_INTERVAL_S;
    oscillator.connect(new GainNode(audioContext, { gain: TONE_GAIN })).connect(audioContext.destination);
    oscillator.start(startS);
    oscillator.stop(startS + TONE_DURATION_S);
  }
}
