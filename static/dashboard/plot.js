// Drawing the last minute.

import { find, setText } from "../shared/dom.js";

export const PLOT_SPAN_MS = 60_000;
const [PLOT_WIDTH, PLOT_HEIGHT] = [600, 100];

/**
 * @typedef {object} Trace
 * @property {string} colour
 * @property {(number | null)[]} heights From 0 to 1, one for each moment. Null leaves a gap.
 * @property {boolean} [filled]
 */

/**
 * @param {Trace} trace
 * @param {number[]} xs
 * @returns {SVGPathElement}
 */
function pathOf({ colour, heights, filled }, xs) {
  const steps = heights.map((height, index) => {
    if (height === null) return "";
    const point = `${xs[index]} ${(PLOT_HEIGHT * (1 - height)).toFixed(1)}`;
    // The second step makes a dot of a point that has no neighbours.
    return typeof heights[index - 1] === "number" ? `L${point}` : `M${point}h0`;
  });
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", steps.join("") + (filled ? `V${PLOT_HEIGHT}H${xs[0]}Z` : ""));
  path.setAttribute("fill", filled ? colour : "none");
  path.setAttribute("stroke", filled ? "none" : colour);
  return path;
}

/**
 * @param {HTMLElement} frame
 * @param {object} plot
 * @param {string} plot.label
 * @param {string[]} plot.scale The top, the middle and the bottom.
 * @param {number[]} plot.times Rising, in milliseconds. The last is now.
 * @param {Trace[]} plot.traces Later ones cover earlier ones.
 */
export function drawPlot(frame, { label, scale, times, traces }) {
  const parts = /** @type {HTMLTemplateElement} */ (find("#plot-parts")).content;
  if (frame.childElementCount === 0) frame.append(parts.cloneNode(true));
  frame.querySelectorAll(".scale span").forEach((mark, index) => setText(mark, scale[index]));
  const xs = times.map(
    (time) => PLOT_WIDTH * (1 - (times[times.length - 1] - time) / PLOT_SPAN_MS),
  );
  find("svg", frame).setAttribute("aria-label", label);
  find("svg", frame).replaceChildren(...traces.map((trace) => pathOf(trace, xs)));
}
