// What the shopper sees, as one function of what is known and the time. Nothing here touches the
// document, the network or a clock.

import { fateOf } from "./fate.js";
import {
  allowance,
  chosen,
  dueChallenge,
  isOver,
  opensAt,
  phaseOf,
  signInReason,
} from "./rules.js";
/** @import { Item, Sale } from "../shared/types.js" */
/** @import { Fate } from "./fate.js" */
/** @import { Known, Reading } from "./known.js" */

/**
 * @typedef {object} Headline
 * @property {string} name A key of the words' `outcomes`.
 * @property {string | null} [cause] The server's own words, where the page has none.
 * @property {string} [orderId] The order that it is about.
 */

/**
 * The main control: a key of the words' `actions`, and a link or whether it can be pressed.
 * @typedef {{ name: string, enabled?: boolean, link?: string }} Action
 */

/**
 * @typedef {object} Form
 * @property {{ item: Item, isChosen: boolean, isOnOffer: boolean }[]} items
 * @property {string} quantity
 * @property {number} most
 * @property {boolean} isValid
 * @property {boolean} isLocked
 */

/**
 * @typedef {object} Outlook
 * @property {Headline} headline
 * @property {string[]} notices Keys of the words' `notices`, where something may be out of date.
 * @property {string | null} shopperName Null while signed out.
 * @property {{ sale: Sale, phase: string }[]} list
 * @property {Sale | null} sale
 * @property {string} phase
 * @property {{ label: string, until: number } | null} countdown
 * @property {Fate[]} orders
 * @property {Form | null} form
 * @property {Action | null} action
 * @property {boolean} canCheckAgain
 */

/** A read that takes this long no longer vouches for what is shown. */
const SLOW_MS = 4000;
/** Most pressing first. */
const PRESSING = ["held", "pending", "waiting", "refund_due"];
/** The phases in which nothing can be ordered, but that may change. */
const SHUT = ["scheduled", "paused", "drawing", "full"];
/** The refusals that the words have under their own code. */
const WORDED = [
  "paused",
  "ended",
  "not_eligible",
  "limit_reached",
  "insufficient_stock",
  "sale_full",
  "not_cancelled",
];

/**
 * Why what was read may be out of date. One refusal by a busy server is not worth a word.
 * @param {Reading} reading
 * @param {number} now
 * @returns {string}
 */
function staleness({ trouble, failures, askedAt }, now) {
  if (trouble === "offline" || trouble === "outage") return trouble;
  return failures > 1 || now - askedAt > SLOW_MS ? "stale" : "";
}

/**
 * @param {Known} known
 * @param {Fate[]} fates
 * @param {number} now
 * @returns {string[]}
 */
function noticesOf(known, fates, now) {
  if (known.isMissing) return [];
  const isSignedOut = signInReason(known, now) !== "";
  const ofOrders = isSignedOut ? "" : staleness(known.ordersReading, now);
  const notice =
    staleness(known.saleReading, now) || (ofOrders === "stale" ? "orders_unknown" : ofOrders);
  const isUnchecked =
    isSignedOut || ofOrders || (known.ordersReading.trouble && !known.hasAllOrders);
  const mayBePaid = isUnchecked && fates.some(({ canPay }) => canPay);
  return [notice, mayBePaid ? "pay_once" : ""].filter(Boolean);
}

/**
 * What stands between the shopper and their choice: a key of the words' `outcomes`, or empty.
 * A refusal is newer than the status, and knows more.
 * @param {Known} known
 * @param {Sale} sale
 * @returns {string}
 */
function shortageOf(known, sale) {
  const { item, quantity } = chosen(known, sale);
  const refusal = known.refusal?.error === "sold_out" ? known.refusal : null;
  if (!refusal && item.available !== 0 && sale.state !== "all_held") return "";
  const mayReturn = refusal ? refusal.may_return : item.unpaid !== 0;
  if (!mayReturn && sale.items.length === 1) return "sold_out";
  if (sale.waitlist === 0 && sale.state === "all_held") return "all_held";
  if (!mayReturn) return "item_gone";
  if (sale.waitlist === 0) return refusal || sale.items.length === 1 ? "all_held" : "item_gone";
  if (quantity > (item.unpaid ?? item.stock)) return "too_few_return";
  if (!refusal) return "line_open";
  return quantity > 1 && !item.unpaid ? "no_place" : "line_full";
}

/**
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @returns {Headline | null}
 */
function refusalNews(known, sale, phase) {
  if (!known.refusal) return null;
  const { error, message } = known.refusal;
  if (isOver(phase) && error !== "not_cancelled") return null;
  if (error === "sold_out") return { name: shortageOf(known, sale) };
  if (error === "not_started") return { name: "scheduled" };
  return WORDED.includes(error) ? { name: error } : { name: "failed", cause: message ?? error };
}

/**
 * @param {Fate[]} fates Most pressing first.
 * @returns {Headline}
 */
function orderNews(fates) {
  const [{ order, outcome }] = fates;
  if (!PRESSING.includes(order.state) && fates.some((fate) => fate.outcome !== outcome)) {
    return { name: "mixed" };
  }
  return { name: outcome, orderId: order.id, cause: outcome === "other_order" ? order.state : "" };
}

/**
 * For a shopper with no order that is known.
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @param {number} now
 * @returns {Headline}
 */
function saleNews(known, sale, phase, now) {
  if (isOver(phase)) return { name: phase };
  const { trouble } = known.saleReading;
  if (trouble === "offline" || trouble === "outage") return { name: trouble };
  if (!known.shopper) return { name: "signed_out" };
  if (dueChallenge(known, sale, now)) return { name: "challenge" };
  if (phase === "scheduled" && sale.draw) return { name: "draw_scheduled" };
  if (SHUT.includes(phase)) return { name: phase };
  if (!["open", "all_held", "draw_open"].includes(phase)) {
    return { name: "other_sale", cause: phase };
  }
  return { name: shortageOf(known, sale) || phase };
}

/**
 * The one thing to tell the shopper.
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @param {Fate[]} fates
 * @param {number} now
 * @returns {Headline}
 */
function headlineOf(known, sale, phase, fates, now) {
  const { attempt, shopper } = known;
  if (attempt?.stage === "sending") return { name: attempt.trouble || "sending" };
  const reason = signInReason(known, now);
  if (reason === "token_refused") return { name: reason, cause: known.tokenFault };
  if (reason === "token_expired") return { name: reason };
  if (attempt?.stage === "unanswered") return { name: "unanswered" };
  if (attempt?.stage === "not_placed" && !isOver(phase)) return { name: "not_placed" };
  const refused = refusalNews(known, sale, phase);
  if (refused) return refused;
  if (fates.some(({ order }) => order.isUnconfirmed)) return { name: "unconfirmed" };
  const notKnown = { name: known.ordersReading.trouble ? "orders_unknown" : "checking" };
  if (fates.length > 0) return fates[0].order.isRecalled ? notKnown : orderNews(fates);
  const news = saleNews(known, sale, phase, now);
  // The shopper may hold the very unit that has gone, so bad news waits for the look-up.
  const isBad = isOver(phase) || phase === "full" || phase === "drawing" || shortageOf(known, sale);
  return isBad && shopper && !known.hasAllOrders ? notKnown : news;
}

/**
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @param {number} now
 * @returns {Action | null}
 */
function actionOf(known, sale, phase, now) {
  const { attempt, orders } = known;
  if (known.isMissing) return null;
  if (attempt?.stage === "sending") return { name: "sending" };
  if (signInReason(known, now)) {
    const name = isOver(phase) || orders.length > 0 ? "sign_in_for_order" : "sign_in";
    return sale.sign_in_url ? { name, link: sale.sign_in_url } : null;
  }
  if (attempt?.stage === "unanswered") return { name: "retry", enabled: true };
  // A rate limit can put a challenge before look-ups too.
  const isBarred = known.challengeUrl && known.ordersReading.trouble;
  if (!isBarred && (isOver(phase) || allowance(sale, orders) === 0)) return null;
  const challenge = dueChallenge(known, sale, now);
  if (challenge) return { name: "verify", link: challenge };
  if (SHUT.includes(phase)) return { name: phase };
  const shortage = shortageOf(known, sale);
  if (!shortage) return { name: phase === "draw_open" ? "enter" : "buy", enabled: true };
  if (shortage === "too_few_return") return { name: "too_many" };
  const hasLine = ["line_open", "line_full", "no_place"].includes(shortage);
  return hasLine ? { name: "join", enabled: true } : { name: "none_left" };
}

/**
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @returns {Form | null}
 */
function formOf(known, sale, phase) {
  const most = allowance(sale, known.orders);
  if (isOver(phase) || most === 0) return null;
  const { item: picked, quantity } = chosen(known, sale);
  const items = sale.items.map((item) => ({
    item,
    isChosen: item === picked,
    isOnOffer: item.available !== 0 || (sale.waitlist > 0 && item.unpaid !== 0),
  }));
  const isLocked = known.attempt !== null && known.attempt.stage !== "not_placed";
  return { items, quantity: known.choice.quantity, most, isValid: quantity > 0, isLocked };
}

/**
 * @param {Sale} sale
 * @param {string} phase
 * @param {number} now
 * @returns {Outlook["countdown"]}
 */
function countdownOf(sale, phase, now) {
  if (isOver(phase)) return null;
  const drawAt = Date.parse(sale.draw?.closes_at ?? "");
  if (phase === "scheduled") {
    return { label: sale.draw ? "drawOpensIn" : "opensIn", until: opensAt(sale) };
  }
  if (now < drawAt) return { label: "drawIn", until: drawAt };
  return { label: "endsIn", until: Date.parse(sale.ends_at) };
}

/**
 * @param {Known} known
 * @param {number} now The server's time.
 * @returns {Outlook}
 */
export function outlookOf(known, now) {
  const { sale, list, isMissing, saleReading } = known;
  const isEmpty = isMissing || list?.length === 0;
  const absence = known.isArchived ? "archived" : "missing";
  /** @type {Outlook} */
  const outlook = {
    headline: { name: isEmpty ? absence : saleReading.trouble || "loading" },
    notices: list?.length ? noticesOf(known, [], now) : [],
    shopperName: signInReason(known, now) ? null : (known.shopper?.name ?? ""),
    list: (list ?? []).map((sale) => ({ sale, phase: phaseOf(sale, now) })),
    sale,
    phase: "",
    countdown: null,
    orders: [],
    form: null,
    action: null,
    canCheckAgain: isEmpty,
  };
  if (!sale) return outlook;

  const phase = isMissing ? "ended" : phaseOf(sale, now);
  /** @type {(fate: Fate) => number} */
  const rank = ({ order, canPay }) =>
    canPay ? -1 : [...PRESSING, "paid", order.state].indexOf(order.state);
  const newestFirst = known.orders.map((order) => fateOf(known, sale, order, now)).reverse();
  const orders = newestFirst.sort((a, b) => rank(a) - rank(b));
  const headline = isMissing ? outlook.headline : headlineOf(known, sale, phase, orders, now);
  return {
    ...outlook,
    headline,
    notices: noticesOf(known, orders, now).filter((notice) => notice !== headline.name),
    phase,
    countdown: countdownOf(sale, phase, now),
    orders,
    form: formOf(known, sale, phase),
    action: actionOf(known, sale, phase, now),
    canCheckAgain: isOver(phase),
  };
}
