// The admin API, and telling the operator how a change went.

import { find, setText } from "../shared/dom.js";
import { isPassing, request } from "../shared/http.js";
import { remember } from "../shared/session.js";
/** @import { Reply } from "../shared/http.js" */

const TOAST_MS = 6000;

/** @type {Record<string, string>} */
const EXPLANATIONS = { insufficient_stock: "only available units can be withdrawn" };

/** @type {string | null} */
export let adminToken = null;
let toastTimer = 0;

/** @param {string | null} token */
export function useToken(token) {
  adminToken = token;
  remember("admin", token);
}

/**
 * Paths are relative, so that a proxy may put the dashboard under a prefix.
 * @param {string} path
 * @returns {Promise<Reply>}
 */
export function read(path) {
  return request(`v1/${path}`, { token: adminToken ?? "" });
}

/**
 * @param {Reply} reply
 * @returns {string}
 */
export function problemOf({ status, body }) {
  if (status === 0) return "no reply";
  return body.message ?? EXPLANATIONS[body.error] ?? body.error ?? `status ${status}`;
}

/**
 * @param {{ method?: string, path: string, body?: object, headers?: Record<string, string> }} call
 * @param {string} done What to say if it works.
 * @returns {Promise<Reply>}
 */
export async function change({ method = "POST", path, body, headers }, done) {
  const call = { method, headers, token: adminToken ?? "", body: JSON.stringify(body) };
  const reply = await request(`v1/${path}`, call);
  const failure = isPassing(reply)
    ? `Not confirmed: ${problemOf(reply)}. Doing it again is safe.`
    : `Refused: ${problemOf(reply)}.`;
  const toast = find("#toast");
  toast.classList.toggle("alarm", !reply.ok);
  setText(toast, reply.ok ? done : failure);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(toast, ""), TOAST_MS);
  dispatchEvent(new Event("changed"));
  return reply;
}
