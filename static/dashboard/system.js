// The degrade switches and the sinks.

import { fill, find, rowKey, syncRows } from "../shared/dom.js";
import { change } from "./admin.js";
import { countText, showBadge } from "./format.js";
/** @import { Stats } from "../shared/types.js" */

/** @type {Record<string, [title: string, whenOff: string]>} */
const SWITCH_WORDS = {
  lookups: ["Order look-ups", "Off: shoppers can buy, but not check on an order."],
  stock_counts: ["Live stock counts", "Off: the sale page stops saying how many are left."],
  sale_list: ["Sale list", "Off: the page needs ?sale= in its address."],
  page: ["Sale page", "Off: only a CDN’s copy can be loaded."],
};

/** @param {Record<string, boolean>} switches */
export function showSwitches(switches) {
  const names = Object.keys(switches);
  syncRows(
    find("#switches"),
    "#switch-row",
    names.map((name) => [name, name]),
    (row, name) => {
      const [title, whenOff] = SWITCH_WORDS[name] ?? [name, ""];
      fill(row, { b: title, small: whenOff });
      Object.assign(find("input", row), { checked: switches[name] });
    },
  );
}

/** @param {Stats["sinks"]} sinks */
export function showSinks(sinks) {
  syncRows(
    find("#sinks"),
    "#sink-row",
    sinks.map((sink, index) => [String(index), sink]),
    (row, sink) => {
      fill(row, { b: sink.name, small: `${countText(sink.lag)} events behind` });
      showBadge(find(".badge", row), sink.connected ? "connected" : "disconnected");
    },
  );
  fill(document, {
    "#lag": sinks.length > 0 ? countText(Math.max(...sinks.map(({ lag }) => lag))) : "–",
    "#sinks-note": sinks.length > 0 ? "" : "None is configured. Orders are in the journal.",
  });
  find("#lag").classList.toggle(
    "alarm",
    sinks.some(({ connected }) => !connected),
  );
}

find("#switches").addEventListener("click", (event) => {
  if (!(event.target instanceof HTMLInputElement)) return;
  const [name, on] = [rowKey(event), event.target.checked];
  // The switch moves when the server says that it has.
  event.preventDefault();
  const done = `${SWITCH_WORDS[name]?.[0] ?? name}: ${on ? "on" : "off"}.`;
  change({ method: "PUT", path: `switches/${name}`, body: { on } }, done);
});
