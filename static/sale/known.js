// Everything that the page knows, and what each answer adds to it.

import { isPassing } from "../shared/http.js";
import { settleChoice } from "./products.js";
import { chosen } from "./rules.js";
import { shopperOf } from "./shopper.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Order, Sale } from "../shared/types.js" */
/** @import { Choice } from "./products.js" */
/** @import { Shopper } from "./shopper.js" */

/**
 * How the reading of one thing is going, and so how fresh it is. Times are the server's.
 * @typedef {object} Reading
 * @property {boolean} isWanted It is to be read now, whatever the schedule says.
 * @property {number} askedAt Infinity unless a request is under way.
 * @property {number} repliedAt
 * @property {number} failures In a row.
 * @property {string} trouble Why the last one failed. Empty if it did not.
 * @property {number} retryAfterMs
 * @property {number} spread Stretches the next pause, so that a crowd does not return in step.
 */

/**
 * A purchase whose outcome is not known.
 * @typedef {object} Attempt
 * @property {string} sku
 * @property {number} quantity
 * @property {string} key
 * @property {number} ordersBefore
 * @property {"sending" | "unanswered" | "not_placed"} stage `not_placed`: a look-up has since
 *   found no order. The key is kept, because a try may still be on its way.
 * @property {string} [trouble] Why the last try failed.
 */

/**
 * The server's last no to a purchase or a cancellation.
 * @typedef {object} Refusal
 * @property {string} error
 * @property {number} at
 * @property {string} [message]
 * @property {boolean} [may_return]
 */

/**
 * Recalled: known only from before a reload. Unconfirmed: seen paid, which the server now denies.
 * @typedef {Order & { isRecalled?: boolean, isUnconfirmed?: boolean }} KnownOrder
 */

/**
 * An identity provider's token.
 * @typedef {object} Login
 * @property {string} token
 * @property {number} lifeMs
 * @property {number | null} dueAt When to exchange it. Null until planned, Infinity once answered.
 */

/**
 * @typedef {object} Known
 * @property {string | null} saleId Null until the address or the list of sales names one.
 * @property {Sale | null} sale Null while it is not known.
 * @property {Sale[] | null} list What to pick from, where there is no one sale to show.
 * @property {boolean} isMissing The server has no such sale, or has archived it.
 * @property {boolean} isArchived
 * @property {Reading} saleReading
 * @property {Shopper | null} shopper
 * @property {Login | null} login
 * @property {Reading} loginReading
 * @property {string | null} tokenFault Why the token was refused.
 * @property {string | null} challengeUrl Set once the server has asked for a challenge.
 * @property {KnownOrder[]} orders Those heard of, oldest first.
 * @property {boolean} hasAllOrders Until it is true, an empty `orders` does not mean "none".
 * @property {Reading} ordersReading
 * @property {number} quietSince When the orders last changed, or the shopper last came back.
 * @property {number} revision Rises with each change that a look-up under way may have missed.
 * @property {Choice} choice
 * @property {Attempt | null} attempt
 * @property {Refusal | null} refusal
 * @property {boolean} isHidden
 */

/** Refusals that tell of one moment in the sale. Its status takes over once they have been read. */
const FLEETING = ["not_started", "paused", "ended", "sold_out", "sale_full", "insufficient_stock"];
/** Longer than caches keep a status, so the one that takes over is newer than the refusal. */
const REFUSAL_MS = 3000;
const UNPAID_STATES = ["waiting", "pending", "held", "expired", "cancelled", "lost"];

/** @returns {Reading} */
const unread = () => ({
  isWanted: true,
  askedAt: Infinity,
  repliedAt: 0,
  failures: 0,
  trouble: "",
  retryAfterMs: 0,
  spread: 1,
});

/** @type {(saleId: string | null) => Known} */
export const nothingKnown = (saleId) => ({
  saleId,
  sale: null,
  list: null,
  isMissing: false,
  isArchived: false,
  saleReading: unread(),
  shopper: null,
  login: null,
  loginReading: unread(),
  tokenFault: null,
  challengeUrl: null,
  orders: [],
  hasAllOrders: false,
  ordersReading: unread(),
  quietSince: 0,
  revision: 0,
  choice: { product: null, sku: "", quantity: "1", picks: [] },
  attempt: null,
  refusal: null,
  isHidden: false,
});

/**
 * Why a reply settles nothing: a key of the words' `outcomes`. Empty if it does settle something.
 * @param {Reply} reply
 * @returns {string}
 */
export function troubleOf(reply) {
  const { ok, status, body } = reply;
  // Only the server's own errors have a code. A proxy's 404 says nothing about the sale.
  if (ok || (body.error && !isPassing(reply))) return "";
  if (reply.isOffline) return "offline";
  if (status === 429) return "slow_down";
  // A server that is up says why it cannot answer. A proxy that stands in for it does not.
  return body.error === "overloaded" || (body.error && body.message) ? "busy" : "outage";
}

/**
 * @param {Known} known
 * @param {string | null} token
 */
export function learnToken(known, token) {
  const shopper = token === null ? null : shopperOf(token);
  learnShopper(known, shopper);
  if (token !== null && !shopper) known.tokenFault = "malformed token";
  known.login = shopper?.isForeign
    ? { token: shopper.token, lifeMs: shopper.lifeMs, dueAt: null }
    : null;
}

/**
 * @param {Known} known
 * @param {Shopper | null} shopper
 */
export function learnShopper(known, shopper) {
  if (shopper?.id !== known.shopper?.id) {
    Object.assign(known, { orders: [], hasAllOrders: false, attempt: null });
  }
  Object.assign(known, { shopper, tokenFault: null, challengeUrl: null, refusal: null });
  doubtOrders(known);
}

/**
 * Asks for a look-up that starts after this moment.
 * @param {Known} known
 */
export function doubtOrders(known) {
  known.revision++;
  known.ordersReading.isWanted = true;
}

/**
 * @param {Known} known
 * @param {Reply} reply The sale, the list, or word that the sale is gone.
 * @param {number} askedAt
 */
export function learnSale(known, { ok, body }, askedAt) {
  Object.assign(known, { isMissing: !ok, isArchived: body.error === "archived" });
  if (!ok) return;
  /** @type {Sale[]} */
  const sales = body.sales ?? [body];
  known.list = sales.length === 1 ? null : sales;
  if (known.list) return;
  const [sale] = sales;
  Object.assign(known, { sale, saleId: sale.id });
  settleChoice(known.choice, sale);
  const { refusal } = known;
  if (!refusal || !FLEETING.includes(refusal.error) || askedAt - refusal.at <= REFUSAL_MS) return;
  const { item, quantity } = chosen(known, sale);
  const isStillShort = item?.available && item.available < quantity;
  if (refusal.error !== "insufficient_stock" || !isStillShort) known.refusal = null;
}

/**
 * No rule undoes a payment, but a server that is restored from a backup can forget one.
 * @param {Order} order
 * @param {Order | undefined} answer What the server now says of it.
 * @returns {boolean}
 */
function forgetsPayment({ state }, answer) {
  const wasPaid = state === "paid" || state === "refund_due";
  return wasPaid && (!answer || UNPAID_STATES.includes(answer.state));
}

/**
 * Answers can overtake each other, so the later state of an order stands.
 * @param {Known} known
 * @param {Order} order
 */
function mergeOrder({ orders }, order) {
  const index = orders.findIndex(({ id }) => id === order.id);
  if (index < 0) orders.push(order);
  else if (order.updated_at >= orders[index].updated_at && !forgetsPayment(orders[index], order))
    orders[index] = order;
}

/**
 * @param {Known} known
 * @param {Order[]} orders A look-up's answer.
 * @param {number} revision As it was when the look-up began.
 * @param {number} now
 */
export function learnOrders(known, orders, revision, now) {
  const gist = () => String(known.orders.map((order) => order.id + order.state).sort());
  const [before, { attempt }] = [gist(), known];
  if (revision !== known.revision) orders.forEach((order) => mergeOrder(known, order));
  else {
    /** @type {Map<string, KnownOrder>} */
    const answers = new Map(orders.map((order) => [order.id, order]));
    for (const order of known.orders) {
      if (!forgetsPayment(order, answers.get(order.id))) continue;
      answers.set(order.id, { ...order, isRecalled: false, isUnconfirmed: true });
    }
    known.orders = [...answers.values()];
    if (attempt?.stage === "unanswered") attempt.stage = "not_placed";
  }
  if (attempt?.stage === "not_placed" && known.orders.length > attempt.ordersBefore)
    known.attempt = null;
  if (gist() !== before) Object.assign(known, { refusal: null, quietSince: now });
  known.hasAllOrders = true;
}

/**
 * @param {Known} known
 * @param {Order} order The answer to a purchase or a cancellation.
 * @param {number} now
 */
export function learnOrder(known, order, now) {
  mergeOrder(known, order);
  known.revision++;
  Object.assign(known, { refusal: null, quietSince: now });
  if (!known.ordersReading.trouble) known.ordersReading.repliedAt = now;
}

/**
 * Takes in what any refusal says about the token that was sent.
 * @param {Known} known
 * @param {Reply} reply
 * @param {string} token
 * @returns {boolean} Whether that is all that it says.
 */
export function learnAboutToken(known, { status, body }, token) {
  if (status !== 401 && !body.challenge_url) return false;
  if (token !== known.shopper?.token) return true;
  if (status === 401) known.tokenFault = body.message ?? "";
  else known.challengeUrl = body.challenge_url;
  return true;
}
