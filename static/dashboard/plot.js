// Drawing the last minute.

import { find, setText } from "../shared/dom.js";

export const PLOT_SPAN_MS = 60_000;
const [PLOT_WIDTH, PLOT_HEIGHT] = [600, 100];

/** @typedef {{ from: number, to: number }} Interval */

/**
 * @typedef {object} Trace
 * @property {string} colour
 * @property {(number | null)[]} heights From 0 to 1, one for each interval. Null leaves a gap.
 * @property {boolean} [filled]
 */

/**
 * Nothing is drawn between intervals that do not meet.
 * @param {Trace} trace
 * @param {Interval[]} intervals In the plot's own units.
 * @returns {SVGPathElement}
 */
function pathOf({ colour, heights, filled }, intervals) {
  /** @type {(index: number) => boolean} */
  const joinsNext = (index) =>
    typeof heights[index] === "number" &&
    typeof heights[index + 1] === "number" &&
    intervals[index].to === intervals[index + 1].from;
  const steps = heights.map((height, index) => {
    if (height === null) return "";
    const [{ from, to }, y] = [intervals[index], (PLOT_HEIGHT * (1 - height)).toFixed(1)];
    const start = filled ? `M${from} ${PLOT_HEIGHT}V${y}` : `M${from} ${y}`;
    const end = filled && !joinsNext(index) ? `V${PLOT_HEIGHT}Z` : "";
    return `${joinsNext(index - 1) ? "" : start}L${to} ${y}${end}`;
  });
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", steps.join(""));
  path.setAttribute("fill", filled ? colour : "none");
  path.setAttribute("stroke", filled ? "none" : colour);
  return path;
}

/**
 * @param {HTMLElement} frame
 * @param {object} plot
 * @param {string} plot.label
 * @param {string[]} plot.scale The top, the middle and the bottom.
 * @param {Interval[]} plot.intervals In order, by this browser's clock.
 * @param {Trace[]} plot.traces Later ones cover earlier ones.
 */
export function drawPlot(frame, { label, scale, intervals, traces }) {
  const parts = /** @type {HTMLTemplateElement} */ (find("#plot-parts")).content;
  if (frame.childElementCount === 0) frame.append(parts.cloneNode(true));
  frame.querySelectorAll(".scale span").forEach((mark, index) => setText(mark, scale[index]));
  const now = Date.now();
  /** @type {(time: number) => number} */
  const xOf = (time) => Math.round(PLOT_WIDTH * (1 - (now - time) / PLOT_SPAN_MS));
  const xs = intervals.map(({ from, to }) => ({ from: xOf(from), to: xOf(to) }));
  find("svg", frame).setAttribute("aria-label", label);
  find("svg", frame).replaceChildren(...traces.map((trace) => pathOf(trace, xs)));
}
