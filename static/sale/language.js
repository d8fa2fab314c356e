// Which language the page speaks.

import { recall, remember } from "../shared/session.js";
import { CHINESE, ENGLISH } from "./words.js";

const wantedLanguage = new URLSearchParams(location.search).get("lang") ?? recall("language");
// A shop may send the shopper back to an address without it.
remember("language", wantedLanguage);

export let words = /^zh/i.test(wantedLanguage ?? navigator.language) ? CHINESE : ENGLISH;

/** The address changes too, so that a reload and the shop's `return_to` keep the language. */
export function switchLanguage() {
  words = words === ENGLISH ? CHINESE : ENGLISH;
  remember("language", words.locale);
  const url = new URL(location.href);
  url.searchParams.set("lang", words.locale);
  history.replaceState(null, "", url);
}

/**
 * @param {string} label A key of the words' `labels`.
 * @param {(string | number)[]} values
 * @returns {string}
 */
export function say(label, ...values) {
  return words.labels[label].replace(
    /{}/g,
    () => values.shift()?.toLocaleString(words.locale) ?? "",
  );
}
