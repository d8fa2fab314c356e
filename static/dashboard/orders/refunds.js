// The payments that must be refunded, a page at a time.

import { fill, find, rowKey, syncRows } from "../../shared/dom.js";
import { change, read } from "../admin.js";
import { Poll } from "../polling.js";
import { openOrder } from "./order.js";
import { goodsText, owedText } from "./words.js";
/** @import { Order, Payment } from "../../shared/types.js" */

const REFUND_PAGE_ORDERS = 10;

/** @type {string[]} The last order of each page before this one. */
const pageEnds = [];
/** @type {Map<string, { order: Order, payment: Payment }>} */
let refundsDue = new Map();

/** @type {Poll<{ orders: Order[] }>} */
export const refundsPoll = new Poll(() => {
  const after = pageEnds.length > 0 ? `&after=${pageEnds.at(-1)}` : "";
  // The extra order tells whether there is another page.
  return read(`refunds-due?limit=${REFUND_PAGE_ORDERS + 1}${after}`);
});

/** @param {Order[]} orders */
function showRefunds(orders) {
  const due = orders.flatMap((order) =>
    (order.payments ?? [])
      .filter((payment) => payment.refund_due)
      .map((payment) => ({ order, payment })),
  );
  refundsDue = new Map(
    due.map((refund) => [`${refund.order.id} ${refund.payment.payment_id}`, refund]),
  );
  syncRows(find("#refunds"), "#refund-row", [...refundsDue], (row, { order, payment }) => {
    fill(row, {
      ".payment": payment.payment_id,
      ".owed": owedText(order, payment),
      ".detail": `${order.user}, ${goodsText(order)}`,
    });
    find(".open", row).setAttribute("aria-label", `Open order ${order.id}`);
    find(".mark", row).setAttribute("aria-label", `Mark refunded: ${payment.payment_id}`);
  });
}

/**
 * @param {Order} order
 * @param {string} id Of one of its payments.
 */
export function markRefunded(order, id) {
  if (!confirm(`Has payment ${id} been returned to the shopper? This only records it.`)) return;
  const call = { path: `orders/${order.id}/refund`, body: { payment_id: id } };
  change(call, `Mark ${id} refunded`, () => `Recorded the refund of ${id}.`);
}

function turnBack() {
  pageEnds.pop();
  refundsPoll.restart();
}

refundsPoll.addEventListener("update", () => {
  const orders = refundsPoll.value?.orders;
  if (orders?.length === 0 && pageEnds.length > 0) return turnBack();
  showRefunds(orders?.slice(0, REFUND_PAGE_ORDERS) ?? []);
  fill(document, {
    "#refunds-note": orders?.length === 0 ? "Nobody is owed a refund." : "",
    "#refund-page": `Page ${pageEnds.length + 1}`,
  });
  find("#earlier-refunds").toggleAttribute("disabled", pageEnds.length === 0);
  // While a page loads, Next keeps the keyboard's focus.
  if (!orders) return;
  const isLast = orders.length <= REFUND_PAGE_ORDERS;
  find("#later-refunds").toggleAttribute("disabled", isLast);
  find("#refund-pages").hidden = isLast && pageEnds.length === 0;
});

find("#earlier-refunds").addEventListener("click", turnBack);
find("#later-refunds").addEventListener("click", () => {
  const last = refundsPoll.value?.orders[REFUND_PAGE_ORDERS - 1];
  if (!last) return;
  pageEnds.push(last.id);
  refundsPoll.restart();
});

find("#refunds").addEventListener("click", (event) => {
  const refund = refundsDue.get(rowKey(event));
  if (!refund || !(event.target instanceof HTMLButtonElement)) return;
  if (event.target.matches(".open")) openOrder(refund.order.id, event.target);
  else markRefunded(refund.order, refund.payment.payment_id);
});
