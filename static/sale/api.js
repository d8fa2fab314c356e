// Where the API is, and how hard to lean on it.

import { find } from "../shared/dom.js";
/** @import { Reply } from "../shared/http.js" */

/** Empty unless the page is hosted apart from the server. */
const API_ORIGIN = find('meta[name="doorbuster-api"]').getAttribute("content");
const LONGEST_BACKOFF_MS = 15_000;

/**
 * @param {string} path
 * @returns {string}
 */
export function apiUrl(path) {
  return API_ORIGIN + path;
}

/**
 * @param {string} id
 * @returns {string}
 */
export function salePath(id) {
  return `/v1/sales/${encodeURIComponent(id)}`;
}

/**
 * Between `ms` and half as much again, so that a crowd does not return in step.
 * @param {number} ms
 * @returns {number}
 */
export function jitter(ms) {
  return ms * (1 + Math.random() / 2);
}

/**
 * How long to wait after this many failures in a row. Never less than the server asked for.
 * @param {number} failures
 * @param {Reply} reply
 * @returns {number}
 */
export function backoffMs(failures, reply) {
  return reply.retryAfterMs + jitter(Math.min(250 * 2 ** failures, LONGEST_BACKOFF_MS));
}
