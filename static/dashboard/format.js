// Numbers, times and states as the operator sees them.

import { setText } from "../shared/dom.js";

/** @type {(number: number) => string} */
export const countText = (number) => Math.round(number).toLocaleString("en");

/** @type {(number: number) => string} */
export const shortText = (number) => number.toLocaleString("en", { notation: "compact" });

/** @type {(count: number, one: string, many?: string) => string} */
export const amountText = (count, one, many = `${one}s`) =>
  `${countText(count)} ${count === 1 ? one : many}`;

/** @type {(ms: number) => string} */
export const clockText = (ms) => new Date(ms).toLocaleTimeString("en", { hourCycle: "h23" });

/** @type {(time: string | number) => string} */
export const timeText = (time) =>
  new Date(time).toLocaleString("en", {
    dateStyle: "medium",
    timeStyle: "short",
    hourCycle: "h23",
  });

/** @type {(time: string) => string} */
export const dayText = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium" });

/** @type {(time: string) => string} */
export const instantText = (time) =>
  `${clockText(Date.parse(time))}.${new Date(time).toISOString().slice(-4, -1)}`;

/**
 * @param {number} us
 * @returns {string}
 */
export function latencyText(us) {
  return us < 1e3 ? `${us} µs` : us < 1e6 ? `${us / 1e3} ms` : `${us / 1e6} s`;
}

/**
 * @param {HTMLElement} badge
 * @param {string} state
 */
export function showBadge(badge, state) {
  badge.dataset.state = state;
  setText(badge, state.replaceAll("_", " "));
}

/**
 * @param {(string | undefined)[]} texts
 * @param {string} filter
 * @returns {boolean} Whether each word of the filter is in one of the texts, in any case.
 */
export function hasWords(texts, filter) {
  const [text, words] = [texts.join(" ").toLowerCase(), filter.toLowerCase().split(/\s+/)];
  return words.every((word) => text.includes(word));
}
