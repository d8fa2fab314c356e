// The least edit that turns the sale as it is now into what the operator wants, and which field a
// refusal of it is about.

import { decimalsOf } from "../../shared/money.js";
import { MERGED_BY } from "./fields.js";
import { isUnset, settingOf, textOf } from "./sheet.js";
/** @import { Setting } from "./kinds.js" */
/** @import { Entry, Sheet, Terms } from "./sheet.js" */

/** @type {(one: unknown, other: unknown) => boolean} */
const isSame = (one, other) =>
  (isUnset(one) && isUnset(other)) || JSON.stringify(one) === JSON.stringify(other);

/**
 * What the operator changed. A key that someone else changed too is a problem, but only once.
 * @param {Entry} entry
 * @param {Terms} present
 * @param {Setting} setting
 * @returns {Terms}
 */
function changesOf({ fields, base, values, problems }, present, setting) {
  /** @type {Terms} */
  const changes = {};
  for (const [key, value] of Object.entries(values)) {
    if (key === "zone" || isSame(value, base[key]) || isSame(value, present[key])) continue;
    changes[key] = value;
    if (isSame(present[key], base[key])) continue;
    const field = fields.find((field) => field.key === key);
    const to = field ? ` to “${textOf(field, present[key], setting)}”` : "";
    problems[key] = `Someone else has changed this${to}. Save again to replace that with yours.`;
    base[key] = present[key];
  }
  return changes;
}

/**
 * Adds to the entries' problems where the edit would undo someone else's.
 * @param {Sheet} sheet As `readSheet` left it.
 * @param {Terms} wanted What `readSheet` returned.
 * @param {Terms} present
 * @returns {Terms}
 */
export function editOf(sheet, wanted, present) {
  const setting = settingOf(sheet);
  const edit = changesOf(sheet.sale, present, setting);
  for (const [name, key] of MERGED_BY) {
    /** @type {Map<string, Terms>} */
    const known = new Map(present[name].map((/** @type {Terms} */ each) => [each[key], each]));
    const list = sheet[name].flatMap((entry, index) => {
      const [id, stored] = [entry.values[key], known.get(entry.values[key])];
      if (!stored) return [wanted[name][index]];
      if (!entry.isNew) {
        const changes = changesOf(entry, stored, setting);
        return Object.keys(changes).length > 0 ? [{ [key]: id, ...changes }] : [];
      }
      // One that is equal came from a save whose reply was lost.
      if (entry.fields.some((field) => !isSame(entry.values[field.key], stored[field.key]))) {
        entry.problems[key] = "This has been added since you began. Remove yours, or rename it.";
      }
      return [];
    });
    if (list.length > 0) edit[name] = list;
  }
  const { currency } = { ...present, ...edit };
  const setsPrices = edit.items?.some((/** @type {Terms} */ item) => "price" in item);
  if (setsPrices && decimalsOf(currency) !== decimalsOf(setting.currency)) {
    sheet.sale.problems.currency = "Someone else has changed this. Cancel, and edit the sale anew.";
  }
  return edit;
}

/**
 * Puts a message such as "item[3].price: too large" among the problems of its entry.
 * @param {Sheet} sheet
 * @param {string} message
 * @param {Terms} present The server counts through its own lists, and then through what is new.
 */
export function placeRefusal(sheet, message, present) {
  const [, first, index, second, problem] =
    /^(\w+)(?:\[(\d+)\])?(?:\.(\w+))?\S*: (.+)$/s.exec(message) ?? [];
  const merged = MERGED_BY.find(([name]) => name === first || name === `${first}s`);
  /** @type {Entry | undefined} */
  let entry = first === "early_access" && second ? sheet.early_access[+index] : sheet.sale;
  if (merged) {
    const [name, key] = merged;
    const all = [...(present[name] ?? []), ...sheet[name].map(({ values }) => values)];
    const id = [...new Set(all.map((terms) => terms[key]))][+index];
    entry = sheet[name].find(({ values }) => values[key] === id);
  }
  const key = second ?? first;
  if (entry && (key in entry.texts || key === "early_access")) {
    entry.problems[key] = `${problem[0].toUpperCase()}${problem.slice(1)}.`;
  }
}
