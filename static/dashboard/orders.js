// Finding orders, and the payments that must be refunded.

import { fill, find, rowKey, syncRows } from "../shared/dom.js";
import { formatMoney } from "../shared/money.js";
import { change, problemOf, read } from "./admin.js";
import { countText, showBadge, timeText } from "./format.js";
import { sales, shownSale } from "./stock.js";
/** @import { Order, Payment } from "../shared/types.js" */

/** @type {Map<string, { order: Order, payment: Payment }>} */
let refundsDue = new Map();

/**
 * @param {Order} order
 * @returns {string}
 */
function goodsText({ sale, sku, quantity, price }) {
  const currency = sales.find(({ id }) => id === sale)?.currency;
  const total = formatMoney(price && price * quantity, currency, "en");
  return `${sale} / ${sku} × ${quantity}${total && `, ${total}`}`;
}

/**
 * @param {Payment} payment
 * @returns {string}
 */
function paymentText({ payment_id: id, verdict, refunded }) {
  return `Payment ${id}: ${refunded ? "refunded" : verdict.replaceAll("_", " ")}`;
}

/**
 * @param {Order[]} orders The first few that have a payment to refund.
 * @param {number} total How many such payments there are.
 */
export function showRefunds(orders, total) {
  const due = orders.flatMap((order) =>
    (order.payments ?? [])
      .filter(({ verdict, refunded }) => verdict === "refund_due" && !refunded)
      .map((payment) => ({ order, payment })),
  );
  refundsDue = new Map(
    due.map((refund) => [`${refund.order.id} ${refund.payment.payment_id}`, refund]),
  );
  syncRows(find("#refunds"), "#refund-row", [...refundsDue], (row, { order, payment }) => {
    fill(row, {
      ".payment": payment.payment_id,
      ".goods": goodsText(order),
      ".detail": `${order.user}, order ${order.id}`,
    });
  });
  const more = total > due.length ? `The first ${due.length} of ${countText(total)}.` : "";
  fill(document, {
    "#due": countText(total),
    "#refunds-note": total === 0 ? "Nobody is owed a refund." : more,
  });
  find("#due").classList.toggle("alarm", total > 0);
}

/**
 * @param {Order[]} orders
 * @param {string} note
 */
function showFound(orders, note) {
  fill(document, { "#found-note": note });
  syncRows(
    find("#found"),
    "#order-row",
    orders.map((order) => [order.id, order]),
    (row, order) => {
      showBadge(find(".badge", row), order.state);
      fill(row, {
        ".user": order.user,
        ".goods": goodsText(order),
        ".detail": `Order ${order.id}, changed ${timeText(order.updated_at)}`,
        ".payments": (order.payments ?? []).map(paymentText).join("; "),
      });
    },
  );
}

find("#lookup").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = /** @type {HTMLInputElement} */ (find("#lookup input")).value;
  const byId = await read(`orders/${encodeURIComponent(text.trim())}`);
  if (byId.ok) return showFound([byId.body], "Found by order id.");
  if (byId.status !== 404 || !shownSale)
    return showFound([], `Cannot show it: ${problemOf(byId)}.`);
  const { id } = shownSale;
  const byUser = await read(`sales/${id}/orders?user=${encodeURIComponent(text)}`);
  if (!byUser.ok) return showFound([], `Cannot search: ${problemOf(byUser)}.`);
  const { orders } = byUser.body;
  showFound(
    orders,
    orders.length > 0
      ? `This shopper’s orders in ${id}.`
      : `No such order, and no such shopper in ${id}.`,
  );
});

find("#refunds").addEventListener("click", (event) => {
  const refund = refundsDue.get(rowKey(event));
  if (!refund || !(event.target instanceof HTMLButtonElement)) return;
  const id = refund.payment.payment_id;
  if (!confirm(`Has payment ${id} been returned to the shopper? This only records it.`)) return;
  change(
    { path: `orders/${refund.order.id}/refund`, body: { payment_id: id } },
    `Recorded the refund of ${id}.`,
  );
});
