// The server's time. The device only measures how much has passed since it was read.

/** @import { Device } from "./visit.js" */

const TOLERATED_DRIFT_MS = 2000;

export class ServerClock {
  /** @param {Device} device */
  constructor(device) {
    this.device = device;
    this.offset = device.wallNow() - device.steadyNow();
    /** How far apart the device's two clocks were at the reading. */
    this.gap = Infinity;
  }

  now() {
    return this.device.steadyNow() + this.offset;
  }

  /** Whether it was never read, or the device has slept or had its time set since. */
  isStale() {
    const gap = this.device.wallNow() - this.device.steadyNow();
    return Math.abs(gap - this.gap) > TOLERATED_DRIFT_MS;
  }

  /**
   * Sets it from any route whose reply has `now_ms`.
   * @param {string} path
   * @param {string} [token]
   */
  async read(path, token) {
    const reply = await this.device.request(path, { token });
    if (reply.ok) {
      // Taking the reply as new errs late, by its way back. So the button never opens early.
      this.offset = reply.body.now_ms - this.device.steadyNow();
      this.gap = this.device.wallNow() - this.device.steadyNow();
    }
    return reply;
  }
}
