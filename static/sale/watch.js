// Keeping the sale and the shopper's orders fresh, with as few requests as will do.

import { isPassing, request } from "../shared/http.js";
import { apiUrl, backoffMs, jitter, salePath } from "./api.js";
import { isClockStale, readClock, serverNow } from "./clock.js";
import { isOver, isUnsettled, phaseOf, takesEntries } from "./outlook.js";
import { changeShopper, state, update } from "./state.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Order, Sale } from "../shared/types.js" */

const BRISK_MS = 2000;
const IDLE_MS = 20_000;
/** Failures in a row after which a sale that is over is left alone. */
const LAST_TRIES = 3;
/** Refusals that tell of one moment in the sale. Its status takes over once they have been read. */
const FLEETING = ["scheduled", "paused", "all_held", "line_full", "sold_out", "item_gone"];
const REFUSAL_MS = 4000;

/** @type {() => boolean} */
const saleIsOver = () => state.sale !== null && isOver(state.sale, serverNow());

/**
 * Repeats a read, one at a time, backing off while it fails.
 * @param {() => Promise<Reply | null>} read Null if there was nothing to ask.
 * @param {() => number | null} pauseMs Null stops it.
 * @returns {() => Promise<void>} Reads now, and starts the repeats again.
 */
function poller(read, pauseMs) {
  let [timer, failures, running, again] = [0, 0, false, false];
  return async function poll() {
    again = running;
    if (running) return;
    clearTimeout(timer);
    running = true;
    const reply = await read();
    running = false;
    if (reply) update({ offline: reply.status === 0 });
    failures = reply && isPassing(reply) ? failures + 1 : 0;
    if (failures >= LAST_TRIES && saleIsOver()) return;
    const pause = again ? 0 : pauseMs();
    if (reply && failures > 0) timer = setTimeout(poll, (pause ?? 0) + backoffMs(failures, reply));
    else if (pause !== null) timer = setTimeout(poll, jitter(pause));
  };
}

/** @param {Sale} sale */
function keepSale(sale) {
  const now = serverNow();
  const hasLapsed = FLEETING.includes(state.refusal ?? "") && now - state.refusedAt > REFUSAL_MS;
  const isMoot = hasLapsed || (isOver(sale, now) && !state.attempt);
  update({ saleId: sale.id, sale, list: null, missing: false, ...(isMoot && { refusal: null }) });
}

/** @returns {Promise<Reply>} */
async function readSale() {
  const [time, reply] = await Promise.all([
    isClockStale() ? readClock("/v1/time") : null,
    request(apiUrl(state.saleId ? salePath(state.saleId) : "/v1/sales")),
  ]);
  if (time && !time.ok) return time;
  if (!reply.ok) update({ missing: !isPassing(reply) });
  else if (state.saleId) keepSale(reply.body);
  else if (reply.body.sales.length === 1) keepSale(reply.body.sales[0]);
  else update({ list: reply.body.sales });
  return reply;
}

/** @returns {number | null} */
function salePauseMs() {
  const { sale, list, missing } = state;
  const now = serverNow();
  if (document.hidden || missing || saleIsOver()) return null;
  if (!sale) return list?.some((listed) => !isOver(listed, now)) ? IDLE_MS : null;
  if (phaseOf(sale, now) !== "scheduled") return BRISK_MS;
  return Math.max(BRISK_MS, Math.min(IDLE_MS, Date.parse(sale.starts_at) - now));
}

/** @returns {Promise<Reply | null>} */
async function readOrders() {
  const { sale, shopper, revision } = state;
  if (!sale || !shopper) return null;
  const reply = await request(apiUrl(`${salePath(sale.id)}/orders`), { token: shopper.token });
  if (revision !== state.revision) return readOrders();
  if (reply.status === 401) changeShopper(null);
  if (reply.body.challenge_url) update({ challengeUrl: reply.body.challenge_url });
  if (!reply.ok) return reply;
  /** @type {(orders: Order[]) => string} */
  const gist = (orders) => String(orders.map((order) => order.id + order.state).sort());
  const { orders } = reply.body;
  update({ orders, refusal: gist(orders) === gist(state.orders) ? state.refusal : null });
  return reply;
}

/** @returns {number | null} */
function ordersPauseMs() {
  const { sale, orders } = state;
  const now = serverNow();
  // An order with no deadline could be watched for ever.
  const watched = orders.filter(isUnsettled).filter((order) => !saleIsOver() || order.expires_at);
  const isWaiting = orders.some((order) => order.state === "waiting");
  if (!sale || (watched.length === 0 && !isWaiting)) return null;
  if (!sale.draw || !takesEntries(sale, now)) return BRISK_MS;
  return Math.max(BRISK_MS, Math.min(IDLE_MS, Date.parse(sale.draw.closes_at) - now));
}

export const watchSale = poller(readSale, salePauseMs);
export const watchOrders = poller(readOrders, ordersPauseMs);

/** Catches up after the tab was hidden or offline, unless nothing can have changed. */
export function catchUp() {
  if (document.hidden) return;
  if (!saleIsOver()) watchSale();
  if (state.orders.some(isUnsettled)) watchOrders();
}
