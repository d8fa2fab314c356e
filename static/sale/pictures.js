// The shop's pictures. The style sheet closes the gap that a missing or broken one leaves.

import { syncRows } from "../shared/dom.js";
import { webUrl } from "./format.js";
import { say } from "./language.js";

/**
 * @param {Element} frame
 * @param {(string | undefined)[]} links
 * @param {string} [subject] What they show. Left out where the text beside them says it.
 */
export function showPictures(frame, links, subject) {
  const urls = [...new Set(links.flatMap((link) => webUrl(link)?.href ?? []))];
  syncRows(
    frame,
    "#picture",
    urls.map((url, index) => [url, index]),
    (row, index) => {
      const picture = /** @type {HTMLImageElement} */ (row);
      picture.alt = subject ? say("picture", subject, index + 1, urls.length) : "";
      if (picture.src) return;
      picture.onerror = () => (picture.hidden = true);
      picture.src = urls[index];
    },
  );
}
