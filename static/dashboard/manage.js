// Making, copying, editing, previewing, publishing and deleting a sale.

import { fill, find } from "../shared/dom.js";
import { change, problemOf, read, showToast } from "./admin.js";
import { openEditor } from "./editor/form.js";
import { timeText } from "./format.js";
import { showPreview } from "./preview.js";
import { chooseSale, salePoll } from "./sale.js";
/** @import { Terms } from "./editor/sheet.js" */
/** @import { AdminSale } from "./types.js" */

/** @type {(sale: AdminSale) => boolean} Orders that are over do not show here; the server knows. */
const looksUnused = ({ items, draw_entries: entries, pending_orders: pending }) =>
  !entries && !pending && !items.some(({ held, paid, waiting }) => held || paid || waiting);

/**
 * @param {string} selector
 * @param {(sale: AdminSale, button: HTMLElement) => void} act
 */
function onSaleButton(selector, act) {
  const button = find(selector);
  button.addEventListener("click", () => salePoll.value?.sale && act(salePoll.value.sale, button));
}

/**
 * @param {string} selector
 * @param {(id: string, terms: Terms, button: HTMLElement) => void} act
 */
function onTermsButton(selector, act) {
  onSaleButton(selector, async ({ id }, button) => {
    const reply = await read(`sales/${id}/terms`);
    if (reply.ok) act(id, reply.body, button);
    else showToast("failed", `The terms of ${id} cannot be read (${problemOf(reply)}).`);
  });
}

salePoll.addEventListener("update", () => {
  const sale = salePoll.value?.sale;
  const isUnused = sale && looksUnused(sale);
  for (const selector of ["#edit", "#copy", "#preview-sale"]) find(selector).hidden = !sale;
  fill(document, {
    "#publish": sale?.draft ? `Publish ${sale.id}` : "",
    "#unpublish": isUnused && !sale.draft ? "Back to draft" : "",
    "#delete": isUnused ? "Delete" : "",
  });
});

find("#create").addEventListener("click", () => {
  openEditor({ heading: "New sale", terms: { deduct: "hold", items: [{}] } }, find("#create"));
});
onTermsButton("#edit", (id, terms, button) => {
  openEditor({ heading: `Edit ${id}`, terms, id }, button);
});
onTermsButton("#copy", (id, terms, button) => {
  openEditor({ heading: `Copy of ${id}`, terms }, button);
});
onTermsButton("#preview-sale", (id, terms) => showPreview({ ...terms, id }));

onSaleButton("#publish", ({ id, starts_at, ends_at, early_access }) => {
  const first = Math.min(...[{ starts_at }, ...early_access].map((e) => Date.parse(e.starts_at)));
  let when = first > Date.now() ? `can buy from ${timeText(first)}` : "can buy at once";
  if (Date.parse(ends_at) <= Date.now()) when = "cannot buy, as it has ended";
  if (!confirm(`Publish ${id}? Shoppers will see it now, and ${when}.`)) return;
  const call = { method: "PUT", path: `sales/${id}`, body: { draft: false } };
  change(call, `Publish ${id}`, () => `Published ${id}.`);
});

onSaleButton("#unpublish", ({ id }) => {
  if (!confirm(`Make ${id} a draft again? Shoppers will no longer see it.`)) return;
  const call = { method: "PUT", path: `sales/${id}`, body: { draft: true } };
  change(call, `Make ${id} a draft`, () => `${id} is a draft again.`);
});

onSaleButton("#delete", async ({ id }) => {
  if (!confirm(`Delete ${id}, with its products and items? This cannot be undone.`)) return;
  const call = { method: "DELETE", path: `sales/${id}` };
  if ((await change(call, `Delete ${id}`, () => `Deleted ${id}.`)).ok) chooseSale("");
});
