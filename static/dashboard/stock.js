// One sale's stock, with pause, resume and restock.

import { fill, find, rowKey, setText, syncRows } from "../shared/dom.js";
import { isPassing, newIdempotencyKey } from "../shared/http.js";
import { change } from "./admin.js";
import { countText, showBadge, timeText } from "./format.js";
/** @import { Item, Sale } from "../shared/types.js" */

/** @type {Sale[]} */
export let sales = [];
/** @type {Sale | undefined} */
export let shownSale;

/**
 * The key of each restock that has had no sure answer, so that doing it again cannot add twice.
 * @type {Map<string, string>}
 */
const restockKeys = new Map();

/** @type {HTMLSelectElement} */
const salePicker = find("#sale-picker");

/**
 * @param {HTMLElement} row
 * @param {Item} item
 */
function showItem(row, item) {
  fill(row, { b: item.title ?? item.sku, small: item.title ? item.sku : "" });
  for (const count of /** @type {const} */ (["paid", "held", "available", "stock", "waiting"])) {
    setText(find(`td.${count}`, row), countText(item[count] ?? 0));
  }
  for (const count of /** @type {const} */ (["paid", "held", "available"])) {
    find(`i.${count}`, row).style.flexGrow = String(item[count]);
  }
  find("input", row).setAttribute(
    "aria-label",
    `Units of ${item.sku} to add, or to withdraw if negative`,
  );
}

/**
 * @param {Sale[]} latest
 * @param {string | undefined} [wantedId]
 */
export function showSales(latest, wantedId = shownSale?.id) {
  sales = latest;
  const sale =
    sales.find(({ id }) => id === wantedId) ??
    sales.find(({ state }) => state !== "ended") ??
    sales[0];
  if (sale?.id !== shownSale?.id) find("#stock").replaceChildren();
  shownSale = sale;
  find("#sale").hidden = !sale;
  if (!sale) return;
  syncRows(
    salePicker,
    "#sale-option",
    sales.map(({ id }) => [id, id]),
    setText,
  );
  if (salePicker.value !== sale.id) salePicker.value = sale.id;
  salePicker.hidden = sales.length === 1;
  showBadge(find("#sale-state"), sale.paused && sale.state !== "ended" ? "paused" : sale.state);
  fill(document, {
    "#sale-title": sale.title,
    "#sale-window": `${timeText(sale.starts_at)} to ${timeText(sale.ends_at)}, your time`,
    "#pause": sale.state === "ended" ? "" : sale.paused ? "Resume sale" : "Pause sale",
  });
  syncRows(
    find("#stock"),
    "#stock-row",
    sale.items.map((item) => [item.sku, item]),
    showItem,
  );
}

salePicker.addEventListener("change", () => showSales(sales, salePicker.value));

find("#pause").addEventListener("click", () => {
  if (!shownSale) return;
  const { id, title, paused } = shownSale;
  if (paused) change({ path: `sales/${id}/resume` }, `Resumed ${title}.`);
  else change({ path: `sales/${id}/pause` }, `Paused ${title}. Payments go on.`);
});

find("#stock").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const body = {
    sku: rowKey(event),
    delta: /** @type {HTMLInputElement} */ (find("input", form)).valueAsNumber,
  };
  const path = `sales/${shownSale?.id}/stock`;
  const restock = `${path} ${body.sku} ${body.delta}`;
  const key = restockKeys.get(restock) ?? newIdempotencyKey();
  restockKeys.set(restock, key);
  const units = countText(Math.abs(body.delta));
  const done =
    body.delta < 0 ? `Withdrew ${units} of ${body.sku}.` : `Added ${units} to ${body.sku}.`;
  const reply = await change({ path, body, headers: { "Idempotency-Key": key } }, done);
  if (!isPassing(reply)) restockKeys.delete(restock);
  if (reply.ok) form.reset();
});
