// What the shopper sees, as one function of what is known and the time. Nothing here touches the
// document, the network or a clock.

import { fateOf } from "./fate.js";
import { groupsOf, hasProducts, isOnOffer } from "./products.js";
import {
  chosen,
  dueChallenge,
  isAllHeld,
  isEntry,
  isOver,
  isRenewalDue,
  liveUnits,
  mayOrderMore,
  opensAt,
  ordersFor,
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
 * The products, which stay on show when nothing can be ordered.
 * @typedef {object} Shelf
 * @property {{ id: string, mark: string }[]} cards A mark is a key of the words' `labels`, or empty.
 * @property {string} chosen
 * @property {string} limit The one that has been reached: a key of the words' `labels`, or empty.
 * @property {boolean} isLocked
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

/** @type {(known: Known) => boolean} The choice stands while a purchase of it may be under way. */
const isChoiceLocked = ({ attempt }) => attempt !== null && attempt.stage !== "not_placed";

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
  const { group, item, quantity } = chosen(known, sale);
  if (!item) {
    if (isAllHeld(sale)) return sale.waitlist > 0 ? "line_open" : "all_held";
    return group.items.some((item) => isOnOffer(sale, item)) ? "" : "item_gone";
  }
  const refusal = known.refusal?.error === "sold_out" ? known.refusal : null;
  if (!refusal && item.available !== 0 && !isAllHeld(sale)) return "";
  const mayReturn = refusal ? refusal.may_return : item.unpaid !== 0;
  if (!mayReturn && sale.items.length === 1) return "sold_out";
  if (sale.waitlist === 0 && isAllHeld(sale)) return "all_held";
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
  const reason = signInReason(known, now);
  if (reason === "signing_in") return isOver(phase) ? null : { name: reason };
  if (reason) {
    const name = isOver(phase) || orders.length > 0 ? "sign_in_for_order" : "sign_in";
    return sale.sign_in_url ? { name, link: sale.sign_in_url } : null;
  }
  if (attempt?.stage === "unanswered") return { name: "retry", enabled: true };
  // A rate limit can put a challenge before look-ups too.
  const isBarred = known.challengeUrl && known.ordersReading.trouble;
  if (!isBarred && (isOver(phase) || !mayOrderMore(sale, orders))) return null;
  const { sign_in_url: link } = sale;
  if (link && isRenewalDue(known, sale, now)) return { name: "sign_in_again", link };
  const challenge = dueChallenge(known, sale, now);
  if (challenge) return { name: "verify", link: challenge };
  const { group, item, most } = chosen(known, sale);
  if (most === 0) return { name: ordersFor(orders, group).some(isEntry) ? "entered" : "at_limit" };
  // This comes before the opening, so that the choice is made by then.
  const mustChoose = !item && group.items.some((item) => isOnOffer(sale, item));
  if (mustChoose && phase !== "drawing") return { name: "choose" };
  if (SHUT.includes(phase)) return { name: phase };
  if (!item) return { name: "none_left" };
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
  if (isOver(phase) || !mayOrderMore(sale, known.orders)) return null;
  const { group, item: picked, quantity, most } = chosen(known, sale);
  const items = group.items.map((item) => ({
    item,
    isChosen: item === picked,
    isOnOffer: isOnOffer(sale, item),
  }));
  const [isValid, isLocked] = [quantity > 0 || most === 0, isChoiceLocked(known) || most === 0];
  return { items, quantity: known.choice.quantity, most, isValid, isLocked };
}

/**
 * @param {Known} known
 * @param {Sale} sale
 * @param {string} phase
 * @returns {Shelf | null}
 */
function shelfOf(known, sale, phase) {
  if (!hasProducts(sale) || known.isMissing) return null;
  const { orders } = known;
  const cards = [...groupsOf(sale).values()].map((group) => {
    const own = ordersFor(orders, group);
    const isGone = phase === "sold_out" || group.items.every((item) => item.available === 0);
    const ownMark = own.some(isEntry) ? "entered" : liveUnits(own) > 0 && "ordered";
    return { id: group.id, mark: ownMark || (isGone ? "noneLeft" : "") };
  });
  const { group, most } = chosen(known, sale);
  let limit = "";
  if (most === 0 && !isOver(phase)) {
    if (liveUnits(orders) >= sale.per_user) limit = "atSaleLimit";
    else limit = ordersFor(orders, group).some(isEntry) ? "atEntryLimit" : "atProductLimit";
  }
  return { cards, chosen: group.id, limit, isLocked: isChoiceLocked(known) };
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
