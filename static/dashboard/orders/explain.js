// Why a shopper did or did not get one, in the chosen sale.

import { fill, find } from "../../shared/dom.js";
import { problemOf } from "../admin.js";
import { amountText, clockText } from "../format.js";
import { salePoll } from "../sale.js";
import { attemptLines, historyLines, readStory, showLines } from "./story.js";
/** @import { Story } from "../types.js" */

const MOST_LINES_SHOWN = 200;
/** @type {Story} */
const EMPTY_STORY = { orders: [], attempts: [], complete: true, gaps: [] };

/** @type {HTMLInputElement} */
const shopperField = find("#ask-why input");
/** @type {{ sale: string } | null} What the answer on show, or on its way, belongs to. */
let question = null;

/**
 * @param {string} note
 * @param {Story} [story]
 */
function showStory(note, { orders, attempts, complete, gaps } = EMPTY_STORY) {
  const events = orders.flatMap((order) =>
    historyLines(order).map((line) => ({ ...line, note: orders.length > 1 ? order.id : "" })),
  );
  const lines = [...events, ...attemptLines(attempts)];
  lines.sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  const left = lines.length - MOST_LINES_SHOWN;
  const cut =
    left > 0
      ? ` The last ${amountText(left, "line")} would not fit; doorbuster explain prints all.`
      : "";
  showLines(find("#story"), lines.slice(0, MOST_LINES_SHOWN));
  fill(document, {
    "#story-note": note + cut,
    "#story-gaps": complete ? "" : `This may be incomplete: ${gaps.join("; ")}.`,
  });
}

/**
 * It is read only when asked for, since the server has to search its files.
 * @param {string} sale
 * @param {string} typed
 */
async function explain(sale, typed) {
  const asked = (question = { sale });
  showStory("Looking…");
  let reply = await readStory(sale, typed);
  const isEmpty = () => reply.ok && reply.body.orders.length + reply.body.attempts.length === 0;
  // Spaces around an id usually come from pasting, but an id may really have them.
  if (isEmpty() && ![typed, ""].includes(typed.trim())) reply = await readStory(sale, typed.trim());
  if (question !== asked) return;
  if (!reply.ok) return showStory(`Not known: ${problemOf(reply)}.`);
  const { orders, attempts } = reply.body;
  const found = isEmpty()
    ? "No order or refused attempt is on record"
    : `${amountText(orders.length, "order")} and ${amountText(attempts.length, "refused attempt")}`;
  showStory(`${found} in ${sale}, as of ${clockText(Date.now())}.`, reply.body);
}

function forgetQuestion() {
  question = null;
  showStory("");
}

find("#ask-why").addEventListener("submit", (event) => {
  event.preventDefault();
  const sale = salePoll.value?.sale;
  if (sale) explain(sale.id, shopperField.value);
});
shopperField.addEventListener("input", forgetQuestion);

salePoll.addEventListener("update", () => {
  const id = salePoll.value?.sale?.id;
  fill(document, { "#why h2 small": id ? `in ${id}` : "" });
  find("#ask-why button").toggleAttribute("disabled", !id);
  if (question && question.sale !== id) forgetQuestion();
});
