// What the state means for the shopper. Nothing here touches the document, the network or a clock.

/** @import { Item, Order, Sale } from "../shared/types.js" */
/** @import { State } from "./state.js" */

const UNSETTLED = ["held", "pending", "waiting"];
/** Most pressing first. */
const STANDING = [...UNSETTLED, "refund_due", "paid"];

/**
 * The sale's state by the server's clock, so that opening and closing wait for no request.
 * @param {Sale} sale
 * @param {number} now
 * @returns {string}
 */
export function phaseOf(sale, now) {
  if (sale.state === "ended" || now >= Date.parse(sale.ends_at)) return "ended";
  if (sale.state !== "scheduled") return sale.state;
  return now < Date.parse(sale.starts_at) ? "scheduled" : "open";
}

/** @type {(sale: Sale, now: number) => boolean} */
export const isOver = (sale, now) => ["ended", "sold_out"].includes(phaseOf(sale, now));

/** @type {(sale: Sale, now: number) => boolean} */
export const takesEntries = ({ draw }, now) => !!draw && now < Date.parse(draw.closes_at);

/** @type {(order: Order) => boolean} */
export const isUnsettled = (order) => UNSETTLED.includes(order.state);

/** @type {(sale: Sale, item: Item) => boolean} */
export const isOnOffer = (sale, item) => item.available !== 0 || sale.waitlist > 0;

/**
 * The orders that still matter, most pressing first, or else the latest.
 * @param {Order[]} orders
 * @returns {Order[]}
 */
export function ordersToShow(orders) {
  const standing = STANDING.flatMap((name) => orders.filter((order) => order.state === name));
  return standing.length > 0 ? standing : orders.slice(-1);
}

/**
 * How many more units the shopper may ask for.
 * @param {Sale} sale
 * @param {Order[]} orders
 * @returns {number}
 */
export function allowance(sale, orders) {
  if (orders.some((order) => order.waiting_for === "draw")) return 0;
  const live = orders.filter((order) => isUnsettled(order) || order.state === "paid");
  return Math.max(
    0,
    live.reduce((left, order) => left - order.quantity, sale.per_user),
  );
}

/**
 * The shopper's choice, or the first item on offer, within the allowance.
 * @param {State} state
 * @param {Sale} sale
 * @returns {{ item: Item, quantity: number }}
 */
export function chosen({ attempt, choice, orders }, sale) {
  const wanted = attempt ?? choice;
  const item =
    sale.items.find(({ sku }) => sku === wanted?.sku) ??
    sale.items.find(({ available }) => available !== 0) ??
    sale.items[0];
  return { item, quantity: Math.max(1, Math.min(wanted?.quantity ?? 1, allowance(sale, orders))) };
}

/**
 * Where the shopper must go before buying, if anywhere. It is offered ahead of the opening only
 * once a challenge taken now would outlast the opening by half its life.
 * @param {State} state
 * @param {Sale} sale
 * @param {number} now
 * @returns {string | undefined}
 */
export function dueChallenge({ shopper, challengeUrl }, sale, now) {
  if (challengeUrl) return challengeUrl;
  if (!shopper || !sale.challenge_ms) return undefined;
  const buysAt = Math.max(now, Date.parse(sale.starts_at));
  const lapses = shopper.challengedAt + sale.challenge_ms <= buysAt;
  return lapses && buysAt - now <= sale.challenge_ms / 2 ? sale.challenge_url : undefined;
}

/**
 * @param {Order} order
 * @param {number} now
 * @returns {string}
 */
export function orderOutcome({ state, waiting_for: waitingFor, expires_at: expiresAt }, now) {
  if (state === "waiting") {
    return waitingFor === "draw" ? "entered" : waitingFor === "release" ? "reserved" : "waiting";
  }
  return UNSETTLED.includes(state) && expiresAt && Date.parse(expiresAt) <= now ? "overdue" : state;
}

/**
 * The one thing to tell the shopper: a key of the words' `outcomes`.
 * @param {State} state
 * @param {Sale} sale
 * @param {number} now
 * @returns {string}
 */
export function outcomeOf(state, sale, now) {
  const [order] = ordersToShow(state.orders);
  const phase = phaseOf(sale, now);
  const ownNews = state.progress ?? state.refusal ?? (order && orderOutcome(order, now));
  if (ownNews) return ownNews;
  if (isOver(sale, now)) return phase;
  if (state.offline) return "offline";
  if (!state.shopper) return "signed_out";
  if (dueChallenge(state, sale, now)) return "challenge";
  if (phase !== "open") return phase;
  if (takesEntries(sale, now)) return "draw_open";
  return chosen(state, sale).item.available === 0 ? "item_gone" : "open";
}

/**
 * What the main control does: a key of the words' `actions`, and a link or whether it can be pressed.
 * @param {State} state
 * @param {Sale} sale
 * @param {number} now
 * @returns {{ name: string, enabled?: boolean, link?: string }}
 */
export function actionOf(state, sale, now) {
  const phase = phaseOf(sale, now);
  if (state.progress) return { name: "sending" };
  if (state.attempt && state.shopper) return { name: "retry", enabled: true };
  if (isOver(sale, now)) return { name: phase };
  if (!state.shopper) return { name: "sign_in", link: sale.sign_in_url };
  const challenge = dueChallenge(state, sale, now);
  if (challenge) return { name: "verify", link: challenge };
  if (phase === "scheduled" || phase === "paused") return { name: phase };
  if (takesEntries(sale, now)) return { name: "enter", enabled: true };
  const isGone = phase === "all_held" || chosen(state, sale).item.available === 0;
  if (!isGone) return { name: "buy", enabled: true };
  return sale.waitlist > 0 ? { name: "join", enabled: true } : { name: "none_left" };
}
