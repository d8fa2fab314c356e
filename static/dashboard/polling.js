// Reading things again and again, and knowing how old each is.

import { adminToken, problemOf, read } from "./admin.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Stats } from "./types.js" */

export const POLL_MS = 1000;
/** A server that is slow to answer is given at least this long between reads. */
const REST_MS = 250;
const STALE_MS = 4000;

/** @type {Poll<any>[]} */
export const polls = [];

/**
 * Each part of the page has its own, so that a read which waits for a stalled disk or a new leader
 * cannot hold up the one that tells why. It fires "update" when `value` may have changed.
 * @template T
 */
export class Poll extends EventTarget {
  /** @type {T | null} Null while it is not known. */
  value = null;
  /** When `value` was asked for. A reply may show the past, but none older than its request. */
  askedAt = 0;
  /** @type {Reply | null} The latest reply, if it was not the value. */
  failure = null;
  #load;
  #timer = 0;
  #turn = 0;

  /** @param {(isWanted: () => boolean) => Promise<Reply> | null} load Null: nothing to read. */
  constructor(load) {
    super();
    this.#load = load;
    polls.push(this);
  }

  /** Why `value` may be out of date. Empty if it is fresh. */
  get doubt() {
    if (this.failure) return problemOf(this.failure);
    return this.askedAt && Date.now() - this.askedAt > STALE_MS ? "waiting for the server" : "";
  }

  /** Reads now. The reply to any earlier read is dropped, since it may predate a change. */
  async refresh() {
    clearTimeout(this.#timer);
    const [turn, askedAt] = [++this.#turn, Date.now()];
    const isWanted = () => turn === this.#turn;
    const loading = adminToken && this.#load(isWanted);
    if (!loading) return;
    this.askedAt ||= askedAt;
    const reply = await loading;
    if (!isWanted()) return;
    this.failure = reply.ok ? null : reply;
    if (reply.ok) [this.value, this.askedAt] = [reply.body, askedAt];
    const restMs = Math.max(REST_MS, POLL_MS - Math.abs(Date.now() - askedAt));
    this.#timer = setTimeout(() => this.refresh(), restMs);
    this.dispatchEvent(new Event("update"));
  }

  /** For when the question has changed, so that the old answer must not stay on show. */
  restart() {
    [this.value, this.failure, this.askedAt] = [null, null, 0];
    this.refresh();
    this.dispatchEvent(new Event("update"));
  }
}

/** @type {Poll<Stats>} */
export const statsPoll = new Poll(() => read("stats"));

/**
 * What the node says of itself, unless that is out of date.
 * @returns {Stats | null}
 */
export function freshStats() {
  return statsPoll.doubt ? null : statsPoll.value;
}

/**
 * For a load that works its answer out from the server's replies.
 * @param {object} body
 * @returns {Reply}
 */
export function answerOf(body) {
  return { status: 200, ok: true, body, retryAfterMs: 0 };
}
