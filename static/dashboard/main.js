// Unlocking the dashboard, and keeping it fresh.

import { fill, find, ignoreSecondClicks } from "../shared/dom.js";
import { takeToken } from "../shared/session.js";
import { adminToken, problemOf, read, useToken } from "./admin.js";
import { showRefunds } from "./orders.js";
import { showSales } from "./stock.js";
import { showSinks, showSwitches } from "./system.js";
import { showTraffic } from "./traffic.js";

const REFRESH_MS = 1000;

let refreshTimer = 0;
/** Only the latest refresh may show its replies. */
let refreshes = 0;

/** @param {string} problem */
function showGate(problem) {
  for (const selector of ["main", "#lock", "#link"]) find(selector).hidden = true;
  find("#gate").hidden = false;
  fill(document, { "#gate-problem": problem });
  find("#gate input").focus();
}

/** @returns {Promise<void>} */
async function refresh() {
  clearTimeout(refreshTimer);
  const turn = ++refreshes;
  if (!adminToken) return showGate("");
  const replies = await Promise.all(
    ["stats", "sales", "switches", "refunds-due?limit=10"].map(read),
  );
  if (turn !== refreshes) return;
  const [stats, allSales, switches, refunds] = replies;
  if (stats.status === 401) {
    useToken(null);
    return showGate("The server has another admin token.");
  }
  refreshTimer = setTimeout(refresh, REFRESH_MS);
  const failure = replies.find(({ ok }) => !ok);
  fill(document, { "#link": failure ? `Not up to date: ${problemOf(failure)}` : "● Live" });
  find("#link").dataset.live = String(!failure);
  find("main").classList.toggle("stale", !stats.ok);
  if (!stats.ok) return;
  find("#gate").hidden = true;
  find("main").hidden = find("#lock").hidden = false;
  showTraffic(stats.body);
  showSinks(stats.body.sinks);
  if (allSales.ok) showSales(allSales.body.sales);
  if (switches.ok) showSwitches(switches.body.switches);
  if (refunds.ok) showRefunds(refunds.body.orders, stats.body.refunds_due);
}

/** @param {string | null} token */
function unlock(token) {
  // `fetch` refuses other characters in a header, which would look like a server that is down.
  if (token && /[^ -~]/.test(token)) return showGate("The dashboard needs a token of plain ASCII.");
  useToken(token);
  refresh();
}

ignoreSecondClicks(find("main"));
find("#gate").addEventListener("submit", (event) => {
  event.preventDefault();
  /** @type {HTMLInputElement} */
  const input = find("#gate input");
  unlock(input.value.trim());
  input.value = "";
});
find("#lock").addEventListener("click", () => {
  useToken(null);
  location.reload();
});
addEventListener("changed", refresh);
addEventListener("hashchange", () => unlock(takeToken("admin")));
unlock(takeToken("admin"));
