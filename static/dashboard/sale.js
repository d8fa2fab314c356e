// The chosen sale: choosing it, its state, and pausing it.

import { fill, find, setText, syncRows } from "../shared/dom.js";
import { change, read } from "./admin.js";
import { amountText, showBadge, timeText } from "./format.js";
import { Poll, answerOf, statsPoll } from "./polling.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { AdminSale } from "./types.js" */

/** Only the operator changes it, and the address keeps it, so a control never moves to another. */
let chosenId = new URLSearchParams(location.search).get("sale") ?? "";

/** @type {HTMLSelectElement} */
const salePicker = find("#sale-picker");

/** @type {Poll<{ sale?: AdminSale, absence?: string }>} */
export const salePoll = new Poll(() => (chosenId ? readSale(chosenId) : null));

/**
 * @param {string} id
 * @returns {Promise<Reply>}
 */
async function readSale(id) {
  const reply = await read(`sales/${encodeURIComponent(id)}`);
  if (reply.body.error === "not_found") return answerOf({ absence: "There is no such sale." });
  if (reply.body.error === "archived") return answerOf({ absence: "It has been archived." });
  return reply.ok ? answerOf({ sale: reply.body }) : reply;
}

/** @param {string} id If empty, the next reading of the stats chooses. */
export function chooseSale(id) {
  chosenId = id;
  const address = new URL(location.href);
  if (id) address.searchParams.set("sale", id);
  else address.searchParams.delete("sale");
  history.replaceState(null, "", address);
  salePoll.restart();
}

/**
 * What the table of stock cannot show.
 * @param {AdminSale} sale
 * @returns {string}
 */
function saleNote(sale) {
  const { state, draw, deduct, draw_entries: entries, pending_orders: pending } = sale;
  const entered = amountText(entries, "entry", "entries");
  const notes = [
    sale.draft && "Shoppers cannot see a draft.",
    ...sale.early_access.map(
      (rule) => `Early access for level ${rule.min_level} and up: ${timeText(rule.starts_at)}.`,
    ),
    state === "full" && "Units are free, but max_orders refuses new shoppers.",
    draw?.state === "open" && `Draw: ${entered} so far. It closes ${timeText(draw.closes_at)}.`,
    draw?.state === "settling" && `Draw: closed, with ${entered} still to settle.`,
    draw?.state === "settled" && "Draw: settled.",
    deduct === "payment" && `Pending, with no stock held: ${amountText(pending, "order")}.`,
  ];
  return notes.filter(Boolean).join(" ");
}

/**
 * @param {AdminSale} sale
 * @returns {string} The server's `state` tells of neither a pause nor selling before the opening.
 */
function shownState({ state, paused, early_access }) {
  if (paused && state !== "ended" && state !== "draft") return "paused";
  if (state !== "scheduled") return state;
  const now = statsPoll.value?.now_ms ?? 0;
  return early_access.some(({ starts_at }) => Date.parse(starts_at) <= now)
    ? "early_access"
    : state;
}

salePoll.addEventListener("update", () => {
  const { sale, absence } = salePoll.value ?? {};
  const isIdle = !sale || sale.state === "ended" || sale.draft;
  find("#sale-state").hidden = !sale;
  if (sale) showBadge(find("#sale-state"), shownState(sale));
  fill(document, {
    "#sale-title": sale?.title ?? (chosenId || "Sale"),
    "#sale-window": sale
      ? `${timeText(sale.starts_at)} to ${timeText(sale.ends_at)}, your time`
      : "",
    "#sale-note": sale ? saleNote(sale) : (absence ?? ""),
    // Titles need not differ, and ids do.
    "#pause": isIdle ? "" : `${sale.paused ? "Resume" : "Pause"} ${sale.id}`,
  });
});

statsPoll.addEventListener("update", () => {
  if (!statsPoll.value) return;
  const { sales, trouble } = statsPoll.value;
  if (!chosenId && sales.length === 0) {
    salePicker.hidden = true;
    return fill(document, { "#sale-note": trouble ? "" : "There is no sale yet." });
  }
  if (!chosenId) {
    const coming = sales.filter(({ state }) => state !== "ended" && state !== "draft");
    const running = coming.find(({ state }) => state !== "scheduled");
    chooseSale((running ?? coming[0] ?? sales[sales.length - 1]).id);
  }
  const ids = [...new Set([...sales.map(({ id }) => id), chosenId])];
  const drafts = new Set(sales.filter(({ state }) => state === "draft").map(({ id }) => id));
  syncRows(
    salePicker,
    "#sale-option",
    ids.map((id) => [id, id]),
    (option, id) => {
      option.setAttribute("value", id);
      setText(option, drafts.has(id) ? `${id} (draft)` : id);
    },
  );
  if (salePicker.value !== chosenId) salePicker.value = chosenId;
  salePicker.hidden = ids.length === 1;
});

salePicker.addEventListener("change", () => chooseSale(salePicker.value));

find("#pause").addEventListener("click", () => {
  if (!salePoll.value?.sale) return;
  const { id, paused } = salePoll.value.sale;
  if (paused) change({ path: `sales/${id}/resume` }, `Resume ${id}`, () => `Resumed ${id}.`);
  else change({ path: `sales/${id}/pause` }, `Pause ${id}`, () => `Paused ${id}. Payments go on.`);
});
