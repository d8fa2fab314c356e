// Restocking once for each time that the operator means to.
//
// A restock is written down with its key before it is sent, and stays on show until the server
// has answered for it. It is never sent again unasked: the operator may have made it some other way.

import { fill, find, rowKey, syncRows } from "../shared/dom.js";
import { newIdempotencyKey } from "../shared/http.js";
import { change, showToast } from "./admin.js";
import { countText, timeText } from "./format.js";
import { salePoll } from "./sale.js";
/** @import { AdminSale } from "./types.js" */

/** @typedef {{ key: string, sale: string, sku: string, delta: number, at: string }} Restock */

/** In `localStorage`, because the second try may come from another tab. */
const RESTOCKS_ITEM = "doorbuster.restocks";
/** The server looks the key up before it gives these. A 401 or a 403 says nothing of an earlier try. */
const FINAL_REFUSALS = [400, 409, 410, 422];

/** @type {Restock[]} */
let unconfirmed = [];
/** @type {Set<string>} The keys whose replies this tab is waiting for. */
const keysInFlight = new Set();

/** @type {(restock: Restock) => string} */
const restockText = ({ sale, sku, delta }) =>
  delta < 0
    ? `Withdraw ${countText(-delta)} of ${sku} in ${sale}`
    : `Add ${countText(delta)} to ${sku} in ${sale}`;

function showUnconfirmed() {
  syncRows(
    find("#unconfirmed"),
    "#unconfirmed-row",
    unconfirmed.filter(({ key }) => !keysInFlight.has(key)).map((each) => [each.key, each]),
    (row, restock) =>
      fill(row, { b: `Not confirmed: ${restockText(restock)}, sent ${timeText(restock.at)}` }),
  );
}

function loadUnconfirmed() {
  try {
    unconfirmed = JSON.parse(localStorage.getItem(RESTOCKS_ITEM) ?? "[]");
  } catch {
    // A browser may refuse storage. This tab then remembers for as long as it is loaded.
  }
  showUnconfirmed();
}

/** @param {Restock[]} restocks */
function saveUnconfirmed(restocks) {
  unconfirmed = restocks;
  try {
    localStorage.setItem(RESTOCKS_ITEM, JSON.stringify(restocks));
  } catch {
    // As in `loadUnconfirmed`.
  }
  showUnconfirmed();
}

/** @param {string} key */
function forgetRestock(key) {
  saveUnconfirmed(unconfirmed.filter((restock) => restock.key !== key));
}

/**
 * The server does not say whether a repeat added anything, so its message claims only the total.
 * @param {Restock} restock
 * @param {boolean} isRepeat
 * @param {AdminSale} sale
 * @returns {string}
 */
function restockedText({ sku, delta }, isRepeat, { items }) {
  const units = countText(Math.abs(delta));
  const stock = `Its stock is ${countText(items.find((item) => item.sku === sku)?.stock ?? 0)}.`;
  if (!isRepeat)
    return `${delta < 0 ? `Withdrew ${units} of` : `Added ${units} to`} ${sku}. ${stock}`;
  const more = `To ${delta < 0 ? "withdraw" : "add"} ${units} more, apply it anew.`;
  return `The earlier restock of ${sku} is confirmed, and counted once. ${stock} ${more}`;
}

/** @param {Restock} restock */
async function sendRestock(restock) {
  const { key, sale, sku, delta } = restock;
  if (keysInFlight.has(key)) return;
  const isRepeat = unconfirmed.includes(restock);
  keysInFlight.add(key);
  saveUnconfirmed(isRepeat ? unconfirmed : [...unconfirmed, restock]);
  const { ok, status } = await change(
    { path: `sales/${sale}/stock`, body: { sku, delta }, headers: { "Idempotency-Key": key } },
    restockText(restock),
    (reply) => restockedText(restock, isRepeat, reply),
  );
  keysInFlight.delete(key);
  const neverArrived = !isRepeat && [401, 403, 404].includes(status);
  if (ok || neverArrived || FINAL_REFUSALS.includes(status)) forgetRestock(key);
  else showUnconfirmed();
  // A number left in the field would invite a second restock.
  /** @type {HTMLInputElement | null} */
  const field = document.querySelector(`#stock [data-key="${CSS.escape(sku)}"] input`);
  if (ok && field?.valueAsNumber === delta) field.value = "";
}

find("#stock").addEventListener("submit", (event) => {
  event.preventDefault();
  /** @type {HTMLInputElement} */
  const field = find("input", /** @type {HTMLFormElement} */ (event.target));
  const [sale, sku, delta] = [salePoll.value?.sale?.id ?? "", rowKey(event), field.valueAsNumber];
  if (delta === 0) return showToast("failed", "Enter a number of units other than 0.");
  // Taking it for a second try is the guess that cannot oversell, and the message says so.
  const earlier = unconfirmed.find(
    (each) => each.sale === sale && each.sku === sku && each.delta === delta,
  );
  sendRestock(earlier ?? { key: newIdempotencyKey(), sale, sku, delta, at: new Date().toJSON() });
});

find("#unconfirmed").addEventListener("click", (event) => {
  const restock = unconfirmed.find(({ key }) => key === rowKey(event));
  if (!restock || !(event.target instanceof HTMLButtonElement)) return;
  if (event.target.matches(".again")) sendRestock(restock);
  else forgetRestock(restock.key);
});

addEventListener("storage", loadUnconfirmed);
loadUnconfirmed();
