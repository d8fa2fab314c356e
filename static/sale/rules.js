// The sale's rules, as far as a shopper's page can apply them.

/** @import { Item, Order, Sale } from "../shared/types.js" */
/** @import { Known } from "./known.js" */

/** The server allows a token this long past its expiry. */
const CLOCK_SKEW_MS = 60_000;

/** @type {(phase: string) => boolean} */
export const isOver = (phase) => phase === "ended" || phase === "sold_out";

/** @type {(order: Order) => boolean} */
export const isUnsettled = ({ state }) => ["held", "pending", "waiting"].includes(state);

/** @type {(sale: Sale) => number} */
export const opensAt = (sale) => Date.parse(sale.starts_at);

/**
 * The sale's state by the server's clock, so that opening and closing wait for no request. A draw
 * adds `draw_open` and `drawing`.
 * @param {Sale} sale
 * @param {number} now
 * @returns {string}
 */
export function phaseOf(sale, now) {
  const { state, draw } = sale;
  if (now >= Date.parse(sale.ends_at)) return "ended";
  if (isOver(state) || state === "paused") return state;
  if (state === "scheduled" && now < opensAt(sale)) return state;
  if (sale.paused) return "paused";
  if (draw && draw.state !== "settled") {
    if (draw.state !== "open" || now >= Date.parse(draw.closes_at)) return "drawing";
    if (state !== "full") return "draw_open";
  }
  return state === "scheduled" ? "open" : state;
}

/**
 * How many more units the shopper may ask for, going by the orders that are known.
 * @param {Sale} sale
 * @param {Order[]} orders
 * @returns {number}
 */
export function allowance(sale, orders) {
  if (orders.some((order) => order.waiting_for === "draw")) return 0;
  const live = orders.filter((order) => isUnsettled(order) || order.state === "paid");
  const left = live.reduce((left, order) => left - order.quantity, sale.per_user);
  return Math.max(0, left);
}

/**
 * The shopper's choice. The quantity is NaN unless it can be ordered.
 * @param {Known} known
 * @param {Sale} sale
 * @returns {{ item: Item, quantity: number }}
 */
export function chosen({ choice, orders }, sale) {
  const item = sale.items.find(({ sku }) => sku === choice.sku) ?? sale.items[0];
  const typed = Number(choice.quantity);
  const isAllowed = Number.isInteger(typed) && typed >= 1 && typed <= allowance(sale, orders);
  return { item, quantity: isAllowed ? typed : NaN };
}

/**
 * Why the shopper must sign in: a key of the words' `outcomes`. Empty if they need not.
 * @param {Known} known
 * @param {number} now
 * @returns {string}
 */
export function signInReason({ shopper, tokenFault }, now) {
  if (tokenFault !== null) return /^expired/.test(tokenFault) ? "token_expired" : "token_refused";
  if (!shopper) return "signed_out";
  return now > shopper.expiresAt + CLOCK_SKEW_MS ? "token_expired" : "";
}

/**
 * Where the shopper must go before buying, if anywhere. It is offered ahead of the opening only
 * once a challenge taken now would outlast the opening by half its life.
 * @param {Known} known
 * @param {Sale} sale
 * @param {number} now
 * @returns {string | undefined}
 */
export function dueChallenge({ shopper, challengeUrl }, sale, now) {
  if (challengeUrl) return challengeUrl;
  if (!shopper || !sale.challenge_ms) return undefined;
  const buysAt = Math.max(now, opensAt(sale));
  const lapses = shopper.challengedAt + sale.challenge_ms <= buysAt;
  return lapses && buysAt - now <= sale.challenge_ms / 2 ? sale.challenge_url : undefined;
}
