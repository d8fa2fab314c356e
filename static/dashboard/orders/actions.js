// Extending, refunding and voiding the order that is open.
//
// Each request names its end, such as a deadline or the provider's id for a refund, and never a
// step from the present. So it can be sent again from any tab, and takes effect once.

import { find, rowKey } from "../../shared/dom.js";
import { formatMoney } from "../../shared/money.js";
import { change, showToast } from "../admin.js";
import { amountText, timeText } from "../format.js";
import { orderPoll } from "./order.js";
import { markRefunded } from "./refunds.js";
import { goodsText } from "./words.js";
/** @import { Reply } from "../../shared/http.js" */
/** @import { Order } from "../../shared/types.js" */

/** @typedef {Record<string, HTMLInputElement>} Inputs */

/** @type {(order: Order) => string} */
const whoseText = (order) => `${order.user}’s order of ${goodsText(order)}`;

/**
 * @param {string} selector Of a `details` that holds a form.
 * @param {(order: Order) => boolean} isOffered
 * @param {(order: Order, inputs: Inputs) => Promise<Reply> | undefined} act
 */
function offerAction(selector, isOffered, act) {
  const [details, form] = [
    find(selector),
    /** @type {HTMLFormElement} */ (find(`${selector} form`)),
  ];
  const putAway = () => {
    form.reset();
    details.removeAttribute("open");
  };
  orderPoll.addEventListener("update", () => {
    const order = orderPoll.value;
    details.hidden = !order || !isOffered(order);
    // What was typed for one order must not wait in another's form.
    if (!order) putAway();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const order = orderPoll.value;
    if (!order) return;
    const inputs = [...form.querySelectorAll("input")].map((input) => [input.name, input]);
    const reply = await act(order, Object.fromEntries(inputs));
    if (!reply?.ok || orderPoll.value?.id !== order.id) return;
    putAway();
    find("#order h2").focus();
  });
}

offerAction(
  "#extend",
  ({ state, expires_at }) => ["held", "pending"].includes(state) && Boolean(expires_at),
  ({ id }, inputs) => {
    const until = new Date(inputs.until.value);
    return change({ path: `orders/${id}/extend`, body: { until } }, "Extend the order", (order) =>
      Date.parse(order.expires_at) > until.getTime()
        ? `A deadline never moves earlier. It stays ${timeText(order.expires_at)}.`
        : `The order may be paid until ${timeText(order.expires_at)}.`,
    );
  },
);

offerAction(
  "#refund",
  ({ state }) => state === "paid",
  (order, inputs) => {
    const [quantity, refundId] = [inputs.quantity.valueAsNumber, inputs.refund_id.value.trim()];
    if (Boolean(quantity) !== Boolean(refundId)) {
      showToast("failed", "For a part, give both its units and its refund id. For all, neither.");
      (quantity ? inputs.refund_id : inputs.quantity).focus();
      return;
    }
    const { price, currency, payment_id, refunded_quantity: refunded = 0 } = order;
    const [units, restock] = [quantity || order.quantity - refunded, inputs.restock.checked];
    const worth = formatMoney(price && price * units, currency, "en");
    const what = `${amountText(units, "unit")}${worth && ` (${worth})`}`;
    const after = `The units ${restock ? "go back on sale" : "stay off sale"}. No money is moved.`;
    if (!confirm(`Record a refund of ${what} from ${whoseText(order)}? ${after}`)) return;
    const body = { payment_id, restock, ...(refundId && { quantity, refund_id: refundId }) };
    return change({ path: `orders/${order.id}/refund`, body }, `Refund ${what}`, (now) =>
      now.state === "paid"
        ? `Recorded. ${now.refunded_quantity} of ${amountText(now.quantity, "unit")} refunded in all.`
        : "Recorded. The whole order is refunded.",
    );
  },
);

offerAction(
  "#void",
  ({ state }) => state !== "voided",
  (order, inputs) => {
    const owed = order.state === "paid" ? " Its payment becomes due a refund." : "";
    if (!confirm(`Void ${whoseText(order)}? This cannot be undone.${owed}`)) return;
    const body = { reason: inputs.reason.value, restock: inputs.restock.checked };
    return change({ path: `orders/${order.id}/void`, body }, "Void the order", () => "Voided.");
  },
);

find("#payments").addEventListener("click", (event) => {
  if (orderPoll.value && event.target instanceof HTMLButtonElement) {
    markRefunded(orderPoll.value, rowKey(event));
  }
});
