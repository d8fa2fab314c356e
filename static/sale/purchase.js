// Buying and cancelling.

import { isPassing, newIdempotencyKey, request, toHex } from "../shared/http.js";
import { apiUrl, backoffMs, salePath } from "./api.js";
import { readClock, serverNow } from "./clock.js";
import { hmacSha256 } from "./hmac.js";
import { chosen } from "./outlook.js";
import { changeShopper, keepOrder, state, update } from "./state.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Sale } from "../shared/types.js" */
/** @import { Attempt } from "./state.js" */

/** About a minute's worth. After that the shopper decides whether to go on. */
const MOST_TRIES = 8;

/** @type {{ token: string, key: string } | null} */
let pass = null;

/**
 * @param {Sale} sale
 * @param {string} token
 * @param {Attempt} attempt
 * @returns {Promise<Reply>}
 */
async function sendPurchase(sale, token, { sku, quantity, key }) {
  const [path, body] = [`${salePath(sale.id)}/orders`, JSON.stringify({ sku, quantity })];
  /** @type {Record<string, string>} */
  const headers = { "Idempotency-Key": key };
  let passReply;
  if (sale.signed && pass?.token !== token) {
    passReply = await readClock(`${salePath(sale.id)}/pass`, token);
    if (isPassing(passReply)) return passReply;
    pass = passReply.ok ? { token, key: passReply.body.pass } : null;
  }
  if (sale.signed && pass) {
    const time = Math.round(serverNow());
    const digest = hmacSha256(pass.key, `POST\n${path}\n${time}\n${body}`);
    headers["Doorbuster-Signature"] = `${time}.${toHex(digest)}`;
  }
  // It goes even without a pass: a repeat needs none, and an earlier try may have won.
  const reply = await request(apiUrl(path), { method: "POST", token, body, headers });
  if (reply.body.error !== "bad_signature") return reply;
  pass = null;
  return passReply && !passReply.ok ? passReply : reply;
}

/**
 * @param {Reply} reply
 * @returns {string} A key of the words' `outcomes`.
 */
function troubleOf({ status }) {
  return status === 0 ? "offline" : status === 429 ? "slow_down" : "busy";
}

/**
 * @param {Reply} reply
 * @returns {string} A key of the words' `outcomes`.
 */
function refusalOf({ body }) {
  if (body.error === "not_started") return "scheduled";
  if (body.error !== "sold_out") return body.error ?? "failed";
  if (body.may_return) return state.sale?.waitlist ? "line_full" : "all_held";
  return state.sale?.items.length === 1 ? "sold_out" : "item_gone";
}

/**
 * Takes in the server's last word on a purchase or a cancellation.
 * @param {Reply} reply
 */
function settle(reply) {
  const { ok, status, body } = reply;
  if (ok) keepOrder(body);
  else if (status === 401) changeShopper(null);
  else if (body.challenge_url) update({ challengeUrl: body.challenge_url, refusal: "challenge" });
  else if (body.error !== "already_paid")
    update({ refusal: refusalOf(reply), refusedAt: serverNow() });
}

/**
 * Sends the purchase in doubt, or a new one. Every try has the same key, so only one can take effect.
 * @returns {Promise<void>}
 */
export async function buy() {
  const { sale, shopper } = state;
  if (!sale || !shopper || state.progress) return;
  const { item, quantity } = chosen(state, sale);
  const choice = { sku: item.sku, quantity };
  const attempt = state.attempt ?? { ...choice, key: newIdempotencyKey(), shopper: shopper.id };
  update({ attempt, choice, progress: "sending", refusal: null });
  for (let tries = 1; tries <= MOST_TRIES; tries++) {
    const reply = await sendPurchase(sale, shopper.token, attempt);
    if (state.shopper?.id !== shopper.id) return update({ attempt: null, progress: null });
    // A new pass also sets the clock again, which mends either cause of a bad signature.
    const mayMend = tries === 1 && ["bad_signature", "not_started"].includes(reply.body.error);
    if (!isPassing(reply) && !mayMend) {
      settle(reply);
      return update({ attempt: null, progress: null });
    }
    if (!mayMend) update({ progress: troubleOf(reply) });
    await new Promise((resume) => setTimeout(resume, backoffMs(tries, reply)));
  }
  update({ progress: null, refusal: "unanswered" });
}

/**
 * @param {string} id
 * @returns {Promise<void>}
 */
export async function cancelOrder(id) {
  const call = { method: "POST", token: state.shopper?.token };
  const reply = await request(apiUrl(`/v1/orders/${id}/cancel`), call);
  if (isPassing(reply)) update({ refusal: "not_cancelled" });
  else settle(reply);
}
