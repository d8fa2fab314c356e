// The part of the outlook that says what the shopper can choose and do next.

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
  ordersFor,
  signInReason,
} from "./rules.js";
/** @import { Item, Sale } from "../shared/types.js" */
/** @import { Known } from "./known.js" */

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

/** The phases in which nothing can be ordered, but that may change. */
export const SHUT = ["scheduled", "paused", "drawing", "full"];

/** @type {(known: Known) => boolean} The choice stands while a purchase of it may be under way. */
const isChoiceLocked = ({ attempt }) => attempt !== null && attempt.stage !== "not_placed";

/**
 * What stands between the shopper and their choice: a key of the words' `outcomes`, or empty.
 * A refusal is newer than the status, and knows more.
 * @param {Known} known
 * @param {Sale} sale
 * @returns {string}
 */
export function shortageOf(known, sale) {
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
 * @param {number} now
 * @returns {Action | null}
 */
export function actionOf(known, sale, phase, now) {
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
export function formOf(known, sale, phase) {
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
export function shelfOf(known, sale, phase) {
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
