// Saving a sheet, without harm to what others have saved.

import { isPassing } from "../../shared/http.js";
import { failureText, problemOf, read, send } from "../admin.js";
import { amountText } from "../format.js";
import { editOf, placeRefusal } from "./changes.js";
import { countProblems, readSheet } from "./sheet.js";
/** @import { Sheet, Terms } from "./sheet.js" */

/** @typedef {{ isSaved: boolean, text: string }} Saving */

/** The sale whose making got no answer, and so may exist. */
let unconfirmedId = "";

/** @type {(text: string) => Saving} */
const notSaved = (text) => ({ isSaved: false, text });

/** @type {(sheet: Sheet) => string} */
export const problemsText = (sheet) => `${amountText(countProblems(sheet), "field")} to look at.`;

/**
 * @param {Sheet} sheet
 * @param {Terms} body
 * @param {Terms} present
 * @returns {Promise<Saving>}
 */
async function putTerms(sheet, body, present) {
  const { isNew, values } = sheet.sale;
  const reply = await send({ method: "PUT", path: `sales/${values.id}`, body });
  if (!reply.ok) {
    if (isNew && isPassing(reply)) unconfirmedId = values.id;
    if (reply.status === 400) placeRefusal(sheet, problemOf(reply), present);
    if (countProblems(sheet) > 0) return notSaved(`Not saved: ${problemsText(sheet)}`);
    return notSaved(`Saving: ${failureText(reply)}`);
  }
  if (isNew && reply.status !== 201) {
    return notSaved(
      `Someone else made ${values.id} at the same moment, and yours was merged into it.`,
    );
  }
  if (isNew) return { isSaved: true, text: `Created ${values.id} as a draft.` };
  const old = reply.body.orders_at_old_price;
  const kept = old
    ? ` ${amountText(old, "live order keeps its", "live orders keep their")} price.`
    : "";
  return { isSaved: true, text: `Saved ${values.id}.${kept}` };
}

/**
 * Leaves what is wrong with a field among its entry's problems.
 * @param {Sheet} sheet
 * @returns {Promise<Saving>}
 */
export async function saveSheet(sheet) {
  const { id, ...wanted } = readSheet(sheet);
  const refused = () => notSaved(`Not saved: ${problemsText(sheet)}`);
  if (countProblems(sheet) > 0) return refused();
  const reply = await read(`sales/${id}/terms`);
  const isAbsent = reply.body.error === "not_found";
  if (sheet.sale.isNew && isAbsent) return putTerms(sheet, { ...wanted, draft: true }, {});
  if (sheet.sale.isNew && (reply.ok || reply.status === 410)) {
    sheet.sale.problems.id =
      id === unconfirmedId
        ? "A sale has this id now, most likely from your last try. Cancel, and look at it."
        : "A sale has this id already. Choose another.";
    return refused();
  }
  if (!reply.ok) {
    return notSaved(`Not saved: ${isAbsent ? "the sale has been deleted" : problemOf(reply)}.`);
  }
  const edit = editOf(sheet, wanted, reply.body);
  if (countProblems(sheet) > 0) return refused();
  if (Object.keys(edit).length > 0) return putTerms(sheet, edit, reply.body);
  return { isSaved: true, text: `There was nothing to change in ${id}.` };
}
