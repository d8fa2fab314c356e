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

/** @param {string} id */
function chooseSale(id) {
  chosenId = id;
  const address = new URL(location.href);
  address.searchParams.set("sale", id);
  history.replaceState(null, "", address);
  salePoll.restart();
}

/**
 * What the table of stock cannot show.
 * @param {AdminSale} sale
 * @returns {string}
 */
function saleNote({ state, draw, deduct, draw_entries: entries, pending_orders: pending }) {
  const entered = amountText(entries, "entry", "entries");
  const notes = [
    state === "full" && "Units are free, but max_orders refuses new shoppers.",
    draw?.state === "open" && `Draw: ${entered} so far. It closes ${timeText(draw.closes_at)}.`,
    draw?.state === "settling" && `Draw: closed, with ${entered} still to settle.`,
    draw?.state === "settled" && "Draw: settled.",
    deduct === "payment" && `Pending, with no stock held: ${amountText(pending, "order")}.`,
  ];
  return notes.filter(Boolean).join(" ");
}

salePoll.addEventListener("update", () => {
  const { sale, absence } = salePoll.value ?? {};
  const isOver = !sale || sale.state === "ended";
  find("#sale-state").hidden = !sale;
  if (sale) showBadge(find("#sale-state"), sale.paused && !isOver ? "paused" : sale.state);
  fill(document, {
    "#sale-title": sale?.title ?? (chosenId || "Sale"),
    "#sale-window": sale
      ? `${timeText(sale.starts_at)} to ${timeText(sale.ends_at)}, your time`
      : "",
    "#sale-note": sale ? saleNote(sale) : (absence ?? ""),
    // Titles need not differ, and ids do.
    "#pause": isOver ? "" : `${sale.paused ? "Resume" : "Pause"} ${sale.id}`,
  });
});

statsPoll.addEventListener("update", () => {
  if (!statsPoll.value) return;
  const { sales, trouble } = statsPoll.value;
  if (!chosenId && sales.length === 0) {
    return fill(document, { "#sale-note": trouble ? "" : "There is no sale yet." });
  }
  if (!chosenId) {
    const coming = sales.filter(({ state }) => state !== "ended");
    const running = coming.find(({ state }) => state !== "scheduled");
    chooseSale((running ?? coming[0] ?? sales[sales.length - 1]).id);
  }
  const ids = [...new Set([...sales.map(({ id }) => id), chosenId])];
  syncRows(
    salePicker,
    "#sale-option",
    ids.map((id) => [id, id]),
    setText,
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
