// The table of the chosen sale's stock.

import { fill, find, setText, syncRows } from "../shared/dom.js";
import { countText } from "./format.js";
import { salePoll } from "./sale.js";
/** @import { Item } from "../shared/types.js" */

/** A sale with more items than this gets a filter. */
const FEW_ITEMS = 10;
const STOCK_COLUMNS = /** @type {const} */ (["paid", "held", "available", "stock", "waiting"]);

/** @type {HTMLInputElement} */
const itemFilter = find("#item-filter");

/**
 * @param {HTMLElement} row
 * @param {Item[]} items Their counts are added up.
 */
function showCounts(row, items) {
  for (const column of STOCK_COLUMNS) {
    const count = items.reduce((total, item) => total + (item[column] ?? 0), 0);
    setText(find(`td.${column}`, row), countText(count));
    const share = /** @type {HTMLElement | null} */ (row.querySelector(`i.${column}`));
    if (share) share.style.flexGrow = String(count);
  }
}

/**
 * @param {HTMLElement} row
 * @param {Item} item
 */
function showItem(row, item) {
  fill(row, { b: item.title ?? item.sku, small: item.title ? item.sku : "" });
  showCounts(row, [item]);
  const label = `Units of ${item.sku} to add, or to withdraw if negative`;
  find("input", row).setAttribute("aria-label", label);
  find("button", row).setAttribute("aria-label", `Apply to ${item.sku}`);
}

function showStock() {
  const items = salePoll.value?.sale?.items ?? [];
  if (items.length <= FEW_ITEMS) itemFilter.value = "";
  const words = itemFilter.value.toLowerCase().split(/\s+/);
  const matches = items.filter(({ sku, title = "" }) =>
    words.every((word) => `${sku} ${title}`.toLowerCase().includes(word)),
  );
  find("#items").hidden = items.length === 0;
  find("#item-finder").hidden = items.length <= FEW_ITEMS;
  setText(find("#item-count"), `${countText(matches.length)} of ${countText(items.length)} items`);
  syncRows(
    find("#stock"),
    "#stock-row",
    matches.map((item) => [item.sku, item]),
    showItem,
  );
  find("tfoot").hidden = items.length === 1;
  showCounts(find("#totals"), items);
}

salePoll.addEventListener("update", showStock);
itemFilter.addEventListener("input", showStock);
