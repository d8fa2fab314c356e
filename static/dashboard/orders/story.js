// What happened to a shopper, in plain sentences.

import { fill, syncRows } from "../../shared/dom.js";
import { read } from "../admin.js";
import { amountText, countText, dayText, instantText, timeText } from "../format.js";
import { reasonText } from "./words.js";
/** @import { Reply } from "../../shared/http.js" */
/** @import { Attempt, OrderEvent, ToldOrder } from "../types.js" */

/** @typedef {{ at: string, text: string, by?: string }} Line */

/** @type {Record<string, string>} By the error that the shopper got. */
const REFUSAL_CAUSES = {
  sold_out: "it was sold out",
  insufficient_stock: "fewer units were left than they asked for",
  not_started: "the sale had not opened for them",
  paused: "the sale was paused",
  ended: "the sale had ended",
  limit_reached: "that would have passed their limit",
  sale_full: "the sale had taken as many orders as it may",
  not_eligible: "their level was too low, or they were blocked",
  challenge_required: "they had yet to pass the challenge",
  bad_signature: "the request was not properly signed",
  bad_request: "the request was not valid",
  key_reused: "they had used the request’s key for other goods",
  rate_limited: "they were asking too often",
  overloaded: "the server was overloaded",
  unavailable: "the server could not sell just then",
};

/** @type {Record<string, string>} */
const EVENT_WORDS = {
  order_cancelled: "The order was cancelled",
  order_timed_out: "The order ran out of time",
  order_promoted: "Their turn in the line came",
  order_released: "Their turn to pay came",
  order_drawn: "The draw was settled",
  order_given_up: "What they waited for could no longer come",
};

/** @type {Record<string, string>} By an order's state, or by what it waits for. */
const STATE_WORDS = {
  held: "the units were held for them",
  pending: "it could be paid while units lasted",
  draw: "they were entered in the draw",
  stock: "they joined the waiting line",
  release: "the units were theirs, and they waited for their turn to pay",
  lost: "they lost",
};

/** @type {(sale: string, user: string) => Promise<Reply>} */
export const readStory = (sale, user) =>
  read(`sales/${encodeURIComponent(sale)}/explain?${new URLSearchParams({ user })}`);

/** @type {(time: string, beside: string) => string} With its day, if that is another. */
const instantBeside = (time, beside) =>
  instantText(time) + (dayText(time) === dayText(beside) ? "" : ` on ${dayText(time)}`);

/**
 * @param {ToldOrder} order
 * @param {OrderEvent} event
 * @returns {string}
 */
function eventText({ sku, quantity }, event) {
  const { type, at, payment, refund, reason, expires_at: deadline = at } = event;
  const when = `at ${instantText(at)}`;
  const paid = `payment ${payment?.payment_id}`;
  const state = STATE_WORDS[event.waiting_for ?? event.state];
  const result = state ? `; ${state}` : "";
  switch (type) {
    case "order_created":
      return `Ordered ${sku} × ${quantity} ${when}${result}.`;
    case "payment_received": {
      if (payment?.verdict === "accepted") return `Paid ${when}, with ${paid}.`;
      const cause = payment?.reason ?? reason;
      return `Paid ${when}, but ${paid} was not accepted${cause ? `: ${reasonText(cause)}` : ""}.`;
    }
    case "payment_refunded": {
      const part = refund ? `${amountText(refund.quantity, "unit")} of ${paid}` : paid;
      return `A refund of ${part} was recorded ${when}${refund ? `, as ${refund.refund_id}` : ""}.`;
    }
    case "order_extended":
      return `The time to pay was extended ${when}, until ${timeText(deadline)}.`;
    case "order_voided":
      return `The order was voided ${when}: “${reason}”.`;
    default:
      return `${EVENT_WORDS[type] ?? type.replaceAll("_", " ")} ${when}${result}.`;
  }
}

/**
 * @param {ToldOrder} order
 * @returns {Line[]}
 */
export function historyLines(order) {
  return order.history.map((event) => ({ ...event, text: eventText(order, event) }));
}

/**
 * @param {Attempt[]} run Attempts in a row that fared alike.
 * @returns {Line}
 */
function attemptLine(run) {
  const [{ at, sku, outcome, sold_out_at: goneAt }] = run;
  const until = instantBeside(run[run.length - 1].at, at);
  const goods = sku ? ` for ${sku}` : "";
  const asked =
    run.length > 1
      ? `${countText(run.length)} times${goods}, from ${instantText(at)} to ${until}`
      : `${goods} at ${instantText(at)}`.trim();
  const cause = goneAt
    ? `the last unit went at ${instantBeside(goneAt, at)}`
    : (REFUSAL_CAUSES[outcome] ?? `the answer was ${outcome}`);
  return { at, text: `Asked ${asked}; ${cause}.` };
}

/**
 * Someone who keeps pressing the button would otherwise bury the rest.
 * @param {Attempt[]} attempts Oldest first.
 * @returns {Line[]}
 */
export function attemptLines(attempts) {
  /** @type {(attempt: Attempt) => string} */
  const fateOf = ({ sku, outcome, sold_out_at }) => [sku, outcome, sold_out_at].join();
  /** @type {Attempt[][]} */
  const runs = [];
  for (const attempt of attempts) {
    const run = runs.at(-1);
    if (run && fateOf(run[0]) === fateOf(attempt)) run.push(attempt);
    else runs.push([attempt]);
  }
  return runs.map(attemptLine);
}

/**
 * @param {HTMLElement} list
 * @param {(Line & { note?: string })[]} lines
 */
export function showLines(list, lines) {
  const entries = lines.map(({ at, text, by, note }, index) => {
    const isNewDay = index === 0 || dayText(at) !== dayText(lines[index - 1].at);
    return {
      ".day": isNewDay ? `${dayText(at)}, your time` : "",
      p: by ? `${text} By the key ${by}.` : text,
      ".about": note ?? "",
    };
  });
  syncRows(list, "#line-row", Object.entries(entries), fill);
}
