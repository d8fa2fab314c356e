// The server's time. The device only measures how much has passed since it was read.

import { request } from "../shared/http.js";
import { apiUrl } from "./api.js";
/** @import { Reply } from "../shared/http.js" */

const TOLERATED_DRIFT_MS = 2000;

/** @type {{ serverOffset: number, deviceOffset: number } | null} */
let reading = null;

/** @returns {number} */
export function serverNow() {
  return reading ? performance.now() + reading.serverOffset : Date.now();
}

/**
 * Whether the device's two clocks have parted since the reading. The steady one can stand still
 * while the device sleeps.
 * @returns {boolean}
 */
export function isClockStale() {
  const deviceOffset = Date.now() - performance.now();
  return !reading || Math.abs(deviceOffset - reading.deviceOffset) > TOLERATED_DRIFT_MS;
}

/**
 * Sets the clock from any route whose reply has `now_ms`.
 * @param {string} path
 * @param {string} [token]
 * @returns {Promise<Reply>}
 */
export async function readClock(path, token) {
  const reply = await request(apiUrl(path), { token });
  // Taking the reply as new errs late, by its way back. So the button never opens early.
  const now = performance.now();
  if (reply.ok) reading = { serverOffset: reply.body.now_ms - now, deviceOffset: Date.now() - now };
  return reply;
}
