// The pretend shop's sign-in and checkout. The sale page sends shoppers here as it would to a real one.

import { fill, find } from "../shared/dom.js";
import { request } from "../shared/http.js";
import { formatMoney } from "../shared/money.js";
import { recall } from "../shared/session.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Order, Sale } from "../shared/types.js" */

/** @param {Reply} reply */
function showProblem({ body }) {
  fill(document, { "#problem": `That did not work: ${body.message ?? body.error ?? "no reply"}.` });
}

/**
 * Shows a form, and returns to the sale once `send` succeeds.
 * @param {string} selector
 * @param {() => Promise<Reply>} send
 */
function offer(selector, send) {
  find(selector).hidden = false;
  find(selector).addEventListener("submit", async (event) => {
    event.preventDefault();
    const reply = await send();
    if (reply.ok) location.replace(reply.body.token ? `/#token=${reply.body.token}` : "/");
    else showProblem(reply);
  });
}

function offerSignIn() {
  /** @type {HTMLInputElement} */
  const name = find("input");
  name.value = `guest-${1000 + Math.floor(Math.random() * 9000)}`;
  offer("#sign-in", () =>
    request("/v1/demo/sign-in", { method: "POST", body: JSON.stringify({ user: name.value }) }),
  );
}

/**
 * @param {string} orderId Percent-encoded.
 * @returns {Promise<void>}
 */
async function offerCheckout(orderId) {
  const token = recall("token");
  const reply = await request(`/v1/orders/${orderId}`, { token });
  if (!reply.ok) return showProblem(reply);
  /** @type {Order} */
  const order = reply.body;
  /** @type {Partial<Sale>} */
  const sale = (await request(`/v1/sales/${order.sale}`)).body;
  const item = sale.items?.find(({ sku }) => sku === order.sku);
  fill(document, {
    "#goods": `${item?.title ?? order.sku} × ${order.quantity}`,
    "#total": formatMoney(order.price && order.price * order.quantity, sale.currency, "en"),
  });
  offer("#checkout", () => request(`/v1/demo/pay/${orderId}`, { method: "POST", token }));
}

const orderId = new URLSearchParams(location.search).get("order");
if (orderId) offerCheckout(encodeURIComponent(orderId));
else offerSignIn();
