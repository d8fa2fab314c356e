// The pretend shop's sign-in and checkout. The sale page sends shoppers here as it would to a real one.

import { fill, find } from "../shared/dom.js";
import { request } from "../shared/http.js";
import { formatMoney } from "../shared/money.js";
import { recall } from "../shared/session.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Order, Sale } from "../shared/types.js" */

/** A real shop's session is a cookie, which every tab shares. */
const SESSION = "doorbuster.demo-session";

const query = new URLSearchParams(location.search);
const orderId = encodeURIComponent(query.get("order") ?? "");
/** Only the query of `return_to` is used, so a crafted link cannot carry the token elsewhere. */
const saleUrl = `/?${query.get("return_to")?.split(/[?#]/)[1] ?? ""}`;

/** @param {Reply} reply */
function showProblem({ body }) {
  fill(document, { "#problem": `That did not work: ${body.message ?? body.error ?? "no reply"}.` });
}

/**
 * Shows a form in place of the other, and goes on once `send` succeeds.
 * @param {string} id
 * @param {() => Promise<Reply>} send
 * @param {(reply: Reply) => void} goOn
 */
function offer(id, send, goOn) {
  for (const form of document.forms) form.hidden = form.id !== id;
  find(`#${id}`).onsubmit = async (event) => {
    event.preventDefault();
    const reply = await send();
    if (reply.ok) goOn(reply);
    else showProblem(reply);
  };
}

function offerSignIn() {
  /** @type {HTMLInputElement} */
  const name = find("[name=user]");
  /** @type {HTMLInputElement} */
  const member = find("[name=member]");
  if (orderId) fill(document, { "#problem": "Sign in under the name that placed this order." });
  else name.value = `guest-${1000 + Math.floor(Math.random() * 9000)}`;
  const body = () => JSON.stringify({ user: name.value, member: member.checked });
  const signIn = () => request("/v1/demo/sign-in", { method: "POST", body: body() });
  offer("sign-in", signIn, ({ body: { token } }) => {
    localStorage.setItem(SESSION, token);
    if (orderId) findOrder([token]);
    else location.replace(`${saleUrl}#token=${token}`);
  });
}

/**
 * @param {Order} order
 * @param {string} token
 */
async function offerCheckout(order, token) {
  /** @type {Partial<Sale>} */
  const sale = (await request(`/v1/sales/${order.sale}`)).body;
  const item = sale.items?.find(({ sku }) => sku === order.sku);
  const product = sale.products?.find(({ id }) => id === order.product);
  const names = [product?.title, item?.title ?? order.sku].filter(Boolean);
  const isPayable = order.state === "held" || order.state === "pending";
  const state = order.state.replace("_", " ");
  fill(document, {
    "#goods": `${names.join(" · ")} × ${order.quantity}`,
    "#total": formatMoney(order.price && order.price * order.quantity, sale.currency, "en"),
    "#settled": isPayable ? "" : `This order is ${state}, so there is nothing to pay.`,
    "#problem": "",
  });
  find("#checkout button").hidden = !isPayable;
  // This tab's sale page may not have the token yet.
  const back = `${saleUrl}#token=${token}`;
  find("#back").setAttribute("href", back);
  const pay = () => request(`/v1/demo/pay/${orderId}`, { method: "POST", token });
  offer("checkout", pay, () => location.replace(back));
}

/** @param {(string | null)[]} tokens Those that may be the buyer's. */
async function findOrder(tokens) {
  for (const token of tokens.filter((token) => token !== null)) {
    const reply = await request(`/v1/orders/${orderId}`, { token });
    if (reply.ok) return offerCheckout(reply.body, token);
    if (reply.status !== 401 && reply.status !== 404) return showProblem(reply);
  }
  offerSignIn();
}

find("#back").setAttribute("href", saleUrl);
if (orderId) findOrder([recall("token"), localStorage.getItem(SESSION)]);
else offerSignIn();
