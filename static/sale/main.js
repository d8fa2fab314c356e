// Wiring: the shopper's actions, the passing of time, and the start.

import { find, ignoreSecondClicks, rowKey } from "../shared/dom.js";
import { recall } from "../shared/session.js";
import { isClockStale, serverNow } from "./clock.js";
import { actionOf, chosen, isOver, isUnsettled, outcomeOf, phaseOf } from "./outlook.js";
import { buy, cancelOrder } from "./purchase.js";
import { findShopper } from "./shopper.js";
import { changeShopper, state, update } from "./state.js";
import { showAll, showTime } from "./view.js";
import { catchUp, watchOrders, watchSale } from "./watch.js";
import { say, switchLanguage } from "./words.js";
/** @import { Sale } from "../shared/types.js" */

const TICK_MS = 100;
/** The server allows a token this long past its expiry. */
const CLOCK_SKEW_MS = 60_000;

let isResumed = false;
let lastOutlook = "";
let wasClockStale = true;

/**
 * The control that was pressed may be gone once the work is done, so focus moves to the news.
 * @param {Promise<void>} work
 * @returns {Promise<void>}
 */
async function follow(work) {
  await work;
  find("#status").focus();
  // Most of a crowd is refused, and has nothing to look up.
  if (state.orders.some(isUnsettled) || state.refusal === "limit_reached") watchOrders();
}

/**
 * Picks up where this tab was before a reload, or before a visit to the shop.
 * @param {Sale} sale
 */
function resume(sale) {
  isResumed = true;
  const attempt = recall(`attempt.${sale.id}`);
  const isOwn = attempt !== null && attempt.shopper === state.shopper?.id;
  // Even a default is fixed now, or it would jump to another item under the shopper's finger.
  const choice = recall(`choice.${sale.id}`) ?? { sku: chosen(state, sale).item.sku, quantity: 1 };
  update({ choice, attempt: isOwn ? attempt : null });
  watchOrders();
  if (isOwn) follow(buy());
}

function tick() {
  const { sale, shopper } = state;
  if (!sale) return;
  const now = serverNow();
  const isStale = isClockStale();
  if (isStale && !wasClockStale && !isOver(sale, now)) watchSale();
  wasClockStale = isStale;
  if (shopper && now > shopper.expiresAt + CLOCK_SKEW_MS) changeShopper(null);
  const outlook = [
    phaseOf(sale, now),
    outcomeOf(state, sale, now),
    actionOf(state, sale, now).name,
  ];
  if (String(outlook) === lastOutlook) showTime();
  else showAll();
  lastOutlook = String(outlook);
}

ignoreSecondClicks(find(".counter"));
find("form").addEventListener("input", ({ target }) => {
  if (!state.sale) return;
  const { item, quantity } = chosen(state, state.sale);
  const { name, value, validity } = /** @type {HTMLInputElement} */ (target);
  if (!validity.valid) return;
  const choice = { sku: item.sku, quantity, [name]: name === "sku" ? value : Number(value) };
  update({ choice, refusal: null });
});
find("form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (state.sale && actionOf(state, state.sale, serverNow()).enabled) follow(buy());
});
find("#orders").addEventListener("click", (event) => {
  const isCancel = /** @type {Element} */ (event.target).matches(".cancel");
  if (isCancel && confirm(say("confirmCancel"))) follow(cancelOrder(rowKey(event)));
});
find("#again").addEventListener("click", watchSale);
find("#language").addEventListener("click", () => {
  switchLanguage();
  showAll();
});
addEventListener("statechange", () => (state.sale && !isResumed ? resume(state.sale) : showAll()));
addEventListener("hashchange", () => {
  changeShopper(findShopper());
  watchOrders();
});
addEventListener("online", catchUp);
document.addEventListener("visibilitychange", catchUp);

const ownSale = find('meta[name="doorbuster-sale"]').getAttribute("content");
update({
  saleId: new URLSearchParams(location.search).get("sale") || ownSale || null,
  shopper: findShopper(),
});
watchSale();
setInterval(tick, TICK_MS);
