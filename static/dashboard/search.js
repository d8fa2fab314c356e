// Finding an order by its id or its shopper, and keeping what was found fresh.

import { fill, find, syncRows } from "../shared/dom.js";
import { read } from "./admin.js";
import { amountText, showBadge, timeText } from "./format.js";
import { goodsText } from "./orders.js";
import { Poll, answerOf, freshStats, statsPoll } from "./polling.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Order, Payment } from "../shared/types.js" */

const MOST_ORDERS_SHOWN = 100;
/** How many of the sales in which the shopper had no order are asked again in each poll. */
const SALES_REVISITED = 2;

/**
 * @typedef {object} Search
 * @property {string} text As typed.
 * @property {Map<string, Order[]>} bySale What each sale answered, the longest ago first.
 */

/** @type {Search | null} */
let currentSearch = null;

/** @type {Poll<{ orders: Order[], note: string }>} */
export const searchPoll = new Poll((isWanted) => currentSearch && lookUp(currentSearch, isWanted));

/**
 * @param {Search} search
 * @param {() => boolean} isWanted
 * @returns {Promise<Reply>}
 */
async function lookUp(search, isWanted) {
  const id = search.text.trim();
  // Once sales have been asked about the shopper, the text is known to be no order's id.
  const mayBeId = search.bySale.size === 0 && /^[\w-]+$/.test(id);
  const reply = mayBeId ? await read(`orders/${id}`) : null;
  if (!reply || reply.status === 404) return lookUpShopper(search, isWanted);
  if (reply.status === 410) return answerOf({ orders: [], note: "Its sale has been archived." });
  return reply.ok ? answerOf({ orders: [reply.body], note: "Found by order id." }) : reply;
}

/**
 * @param {Search} search
 * @param {() => boolean} isWanted
 * @returns {Promise<Reply>}
 */
async function lookUpShopper({ text, bySale }, isWanted) {
  const stats = freshStats() ? answerOf(statsPoll.value ?? {}) : await read("stats");
  if (!stats.ok) return stats;
  /** @type {string[]} */
  const sales = stats.body.sales.map((/** @type {{ id: string }} */ { id }) => id);
  for (const sale of bySale.keys()) if (!sales.includes(sale)) bySale.delete(sale);
  const empty = [...bySale.keys()].filter((sale) => bySale.get(sale)?.length === 0);
  const skipped = new Set(empty.slice(SALES_REVISITED));
  // Spaces around an id usually come from pasting, but an id may really have them.
  const users = new Set([text.trim(), text].filter(Boolean));
  for (const sale of sales.filter((sale) => !skipped.has(sale))) {
    const orders = [];
    for (const user of users) {
      const reply = await read(`sales/${sale}/orders?${new URLSearchParams({ user })}`);
      if (!isWanted() || !(reply.ok || [404, 410].includes(reply.status))) return reply;
      orders.push(reply.body.orders ?? []);
    }
    bySale.delete(sale);
    bySale.set(sale, orders.flat());
  }
  const orders = sales.flatMap((sale) => bySale.get(sale) ?? []).reverse();
  const cut = orders.length > MOST_ORDERS_SHOWN ? ` The last ${MOST_ORDERS_SHOWN} are shown.` : "";
  const note =
    orders.length > 0
      ? `This shopper has ${amountText(orders.length, "order")}.${cut}`
      : "No order has that id or that shopper, in any sale that is not archived.";
  return answerOf({ orders: orders.slice(0, MOST_ORDERS_SHOWN), note });
}

/**
 * @param {Payment} payment
 * @returns {string}
 */
function paymentText({ payment_id: id, verdict, refunded }) {
  return `Payment ${id}: ${refunded ? "refunded" : verdict.replaceAll("_", " ")}`;
}

/**
 * @param {HTMLElement} row
 * @param {Order} order
 */
function showFoundOrder(row, order) {
  showBadge(find(".badge", row), order.state);
  const waiting = order.waiting_for ? `, waiting for ${order.waiting_for}` : "";
  fill(row, {
    ".user": order.user,
    ".goods": goodsText(order),
    ".detail": `Order ${order.id}, changed ${timeText(order.updated_at)}${waiting}`,
    ".payments": (order.payments ?? []).map(paymentText).join("; "),
  });
}

searchPoll.addEventListener("update", () => {
  const searching = currentSearch && !searchPoll.failure ? "Searching…" : "";
  const { orders, note } = searchPoll.value ?? { orders: [], note: searching };
  fill(document, { "#found-note": note });
  syncRows(
    find("#found"),
    "#order-row",
    orders.map((order) => [order.id, order]),
    showFoundOrder,
  );
});

/** @type {HTMLInputElement} */
const searchField = find("#lookup input");

find("#lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  currentSearch = { text: searchField.value, bySale: new Map() };
  searchPoll.restart();
});

// An answer must not stand under a question that it does not belong to.
searchField.addEventListener("input", () => {
  currentSearch = null;
  searchPoll.restart();
});
