// What the shopper sees, as one function of what is known and the time. Nothing here touches the
// document, the network or a clock.

import { fateOf } from "./fate.js";
import { actionOf, formOf, shelfOf, shortageOf, SHUT } from "./offer.js";
import { hasProducts } from "./products.js";
import {
  chosen,
  dueChallenge,
  isOver,
  isRenewalDue,
  opensAt,
  phaseOf,
  signInReason,
} from "./rules.js";
/** @import { Sale } from "../shared/types.js" */
/** @import { Fate } from "./fate.js" */
/** @import { Known, Reading } from "./known.js" */
/** @import { Action, Form, Shelf } from "./offer.js" */

/**
 * @typedef {object} Headline
 * @property {string} name A key of the words' `outcomes`.
 * @property {string | null} [cause] The server's own words, where the page has none.
 * @property {string} [orderId] The order that it is about.
 */

/**
 * @typedef {object} Outlook
 * @property {Headline} headline
 * @property {string[]} notices Keys of the words' `notices`, where something may be out of date.
 * @property {string | null} shopperName Null while signed out.
 * @property {{ sale: Sale, phase: string, opening: number }[]} list
 * @property {Sale | null} sale
 * @property {string} phase
 * @property {{ label: string, until: number } | null} countdown
 * @property {{ label: string, at: number } | null} access What early access means for this shopper.
 * @property {Fate[]} orders
 * @property {Shelf | null} shelf
 * @property {Form | null} form
 * @property {Action | null} action
 * @property {boolean} canCheckAgain
 */

/** A read that takes this long no longer vouches for what is shown. */
const SLOW_MS = 4000;
/** Most pressing first. */
const PRESSING = ["held", "pending", "waiting", "refund_due"];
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
  if (error === "limit_reached" && hasProducts(sale)) return { name: "product_limit" };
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
  if (isRenewalDue(known, sale, now)) return { name: "token_expiring" };
  if (dueChallenge(known, sale, now)) return { name: "challenge" };
  if (phase === "scheduled" && sale.draw) return { name: "draw_scheduled" };
  if (phase === "scheduled" && !chosen(known, sale).item) return { name: "unchosen" };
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
  if (reason === "signing_in") {
    const { trouble } = known.loginReading;
    return { name: trouble === "offline" || trouble === "outage" ? trouble : reason };
  }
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
 * It says something for as long as the sale runs, or the opening would move the button.
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @param {number} now
 * @returns {Outlook["access"]}
 */
function accessOf({ shopper }, sale, phase, now) {
  const [first, general] = [opensAt(sale, { level: Infinity }), opensAt(sale, null)];
  if (!(first < general) || isOver(phase)) return null;
  if (now >= general) return { label: "accessAll", at: general };
  if (opensAt(sale, shopper) < general) return { label: "accessOwn", at: general };
  return { label: "accessOthers", at: first };
}

/**
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @param {number} now
 * @returns {Outlook["countdown"]}
 */
function countdownOf({ shopper }, sale, phase, now) {
  if (isOver(phase)) return null;
  const drawAt = Date.parse(sale.draw?.closes_at ?? "");
  if (phase === "scheduled") {
    const until = opensAt(sale, shopper);
    const label = until < opensAt(sale, null) ? "earlyOpensIn" : "opensIn";
    return { label: sale.draw ? "drawOpensIn" : label, until };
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
  const { sale, list, isMissing, saleReading, shopper } = known;
  const isSignedIn = ["", "signing_in"].includes(signInReason(known, now));
  const isEmpty = isMissing || list?.length === 0;
  const absence = known.isArchived ? "archived" : "missing";
  /** @type {Outlook} */
  const outlook = {
    headline: { name: isEmpty ? absence : saleReading.trouble || "loading" },
    notices: list?.length ? noticesOf(known, [], now) : [],
    shopperName: isSignedIn ? (shopper?.name ?? "") : null,
    list: (list ?? []).map((sale) => ({
      sale,
      phase: phaseOf(sale, shopper, now),
      opening: opensAt(sale, shopper),
    })),
    sale,
    phase: "",
    countdown: null,
    access: null,
    orders: [],
    shelf: null,
    form: null,
    action: null,
    canCheckAgain: isEmpty,
  };
  if (!sale) return outlook;

  const phase = isMissing ? "ended" : phaseOf(sale, shopper, now);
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
    countdown: countdownOf(known, sale, phase, now),
    access: accessOf(known, sale, phase, now),
    orders,
    shelf: shelfOf(known, sale, phase),
    form: formOf(known, sale, phase),
    action: actionOf(known, sale, phase, now),
    canCheckAgain: isOver(phase),
  };
}
