// The admin API, and telling the operator how a change went.

import { find, setText } from "../shared/dom.js";
import { isPassing, request } from "../shared/http.js";
import { remember } from "../shared/session.js";
/** @import { Reply } from "../shared/http.js" */

/** @typedef {{ method?: string, path: string, body?: object, headers?: Record<string, string> }} Change */

const TOAST_MS = { sending: 60_000, done: 8000, failed: 30_000 };

/** @type {Record<string, string>} */
const EXPLANATIONS = {
  insufficient_stock: "only available units can be withdrawn",
  unavailable: "the server cannot answer that now",
  overloaded: "the journal is behind",
  has_orders: "the sale has had an order",
  archived: "the sale has been archived",
};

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
 * @param {keyof TOAST_MS} kind
 * @param {string} text
 */
export function showToast(kind, text) {
  const toast = find("#toast");
  toast.dataset.kind = kind;
  setText(toast, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(toast, ""), TOAST_MS[kind]);
}

/**
 * @param {Change} call
 * @returns {Promise<Reply>}
 */
export async function send({ method = "POST", path, body, headers }) {
  const call = { method, headers, token: adminToken ?? "", body: JSON.stringify(body) };
  const reply = await request(`v1/${path}`, call);
  dispatchEvent(new Event("changed"));
  return reply;
}

/**
 * @param {Reply} reply To a change.
 * @returns {string}
 */
export function failureText(reply) {
  return isPassing(reply)
    ? `not confirmed (${problemOf(reply)}). It may have happened, and sending it again is safe.`
    : `refused (${problemOf(reply)}).`;
}

/**
 * Sends it, and says how that went.
 * @param {Change} call
 * @param {string} action What is asked for, as in "Pause sneakers".
 * @param {(body: any) => string} done What to say if it works.
 * @returns {Promise<Reply>}
 */
export async function change(call, action, done) {
  showToast("sending", `${action}: waiting for the server…`);
  const reply = await send(call);
  if (reply.ok) showToast("done", done(reply.body));
  else showToast("failed", `${action}: ${failureText(reply)}`);
  return reply;
}

find("#toast").addEventListener("click", () => setText(find("#toast"), ""));
