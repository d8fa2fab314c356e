// Showing the state.

import { fill, find, setText, syncRows } from "../shared/dom.js";
import { formatMoney } from "../shared/money.js";
import { serverNow } from "./clock.js";
import {
  openingText,
  pageUrl,
  periodText,
  priceText,
  shopUrl,
  timeParts,
  timerText,
} from "./format.js";
import {
  actionOf,
  allowance,
  chosen,
  isOnOffer,
  isOver,
  isUnsettled,
  orderOutcome,
  ordersToShow,
  outcomeOf,
  phaseOf,
  takesEntries,
} from "./outlook.js";
import { state } from "./state.js";
import { say, words } from "./words.js";
/** @import { Order, Sale } from "../shared/types.js" */

const LONG_TITLE = 24;

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["held", "paid", "reserved", "entered"],
  working: ["loading", "sending", "slow_down", "busy", "offline", "waiting"],
  bad: [
    "unanswered",
    "not_cancelled",
    "not_eligible",
    "limit_reached",
    "insufficient_stock",
    "failed",
  ],
};

/** @param {string} outcome */
function showStatus(outcome) {
  // A newer server may know states and codes that this page does not.
  const known = outcome in words.outcomes ? outcome : "failed";
  const [title, detail] = words.outcomes[known];
  const status = find("#status");
  status.dataset.outcome = known;
  status.dataset.tone = Object.keys(TONES).find((tone) => TONES[tone].includes(known)) ?? "plain";
  fill(status, { h2: title, p: detail });
}

/**
 * @param {HTMLElement} link
 * @param {string} url Empty hides it.
 */
function showLink(link, url) {
  link.hidden = url === "";
  link.setAttribute("href", url);
}

/**
 * @param {Sale} sale
 * @param {number} now
 */
function showCountdown(sale, now) {
  find("#countdown").hidden = isOver(sale, now);
  const draw = takesEntries(sale, now) && sale.draw;
  const isEarly = phaseOf(sale, now) === "scheduled";
  const until = isEarly ? sale.starts_at : draw ? draw.closes_at : sale.ends_at;
  setText(find("#countdown-label"), say(isEarly ? "opensIn" : draw ? "drawIn" : "endsIn"));
  const parts = timeParts(Date.parse(until) - now);
  document
    .querySelectorAll("#countdown b")
    .forEach((digits, index) => setText(digits, parts[index]));
  find("#days").hidden = parts[0] === "00";
}

/**
 * @param {Sale} sale
 * @param {number} now
 */
function showPoster(sale, now) {
  const phase = phaseOf(sale, now);
  const stock = sale.items.reduce((sum, item) => sum + item.stock, 0);
  const available = sale.items.reduce((sum, item) => sum + (item.available ?? NaN), 0);
  const isCounted = available >= 0 && phase !== "scheduled" && phase !== "ended";
  document.body.dataset.phase = phase;
  fill(document, {
    "#phase": words.phases[phase] ?? "",
    h1: sale.title,
    "#price": priceText(sale),
    "#supply": isCounted
      ? say("leftOf", available, stock)
      : phase === "scheduled"
        ? openingText(sale)
        : "",
  });
  find("h1").classList.toggle("long", sale.title.length > LONG_TITLE);
  find("#meter").hidden = !isCounted;
  find("#meter").style.setProperty("--share", String(available / stock || 0));
}

/**
 * The one figure that matters for an order, with its label.
 * @param {Order} order
 * @param {Sale} sale
 * @param {number} now
 * @returns {string[]}
 */
function figureOf(order, sale, now) {
  /** @type {(time: string) => string} */
  const until = (time) => timerText(Date.parse(time) - now);
  if (order.estimated_at) return [say("turnIn"), until(order.estimated_at)];
  if (order.place) return [say("place"), order.place.toLocaleString(words.locale)];
  if (order.waiting_for === "draw" && sale.draw) return [say("drawIn"), until(sale.draw.closes_at)];
  const isDue = isUnsettled(order) && !order.waiting_for;
  return isDue && order.expires_at ? [say("payWithin"), until(order.expires_at)] : ["", ""];
}

/**
 * @param {Sale} sale
 * @param {number} now
 */
function showOrders(sale, now) {
  const orders = ordersToShow(state.orders);
  syncRows(
    find("#orders"),
    "#order-row",
    orders.map((order) => [order.id, order]),
    (row, order) => {
      const item = sale.items.find(({ sku }) => sku === order.sku);
      const [label, figure] = figureOf(order, sale, now);
      const outcome = orderOutcome(order, now);
      const isHeadline = order === orders[0] && outcome === outcomeOf(state, sale, now);
      fill(row, {
        ".goods": `${item?.title ?? order.sku} × ${order.quantity}`,
        ".total": formatMoney(
          order.price && order.price * order.quantity,
          sale.currency,
          words.locale,
        ),
        ".outcome": isHeadline ? "" : (words.outcomes[outcome]?.[0] ?? ""),
        ".reference": say("order", order.id),
        ".entry": order.entry ? say("entry", order.entry) : "",
        ".figure span": label,
        ".figure b": figure,
        ".checkout": say("checkout"),
        ".cancel": isUnsettled(order) ? say("cancel") : "",
      });
      find(".figure", row).hidden = figure === "";
      const isPayable = outcome === "held" || outcome === "pending";
      showLink(find(".checkout", row), isPayable ? shopUrl(sale.checkout_url, sale, order.id) : "");
    },
  );
}

/**
 * @param {Sale} sale
 * @param {number} now
 */
function showChoice(sale, now) {
  const { item: picked, quantity } = chosen(state, sale);
  const hasOnePrice = new Set(sale.items.map((item) => item.price)).size === 1;
  const isEarly = phaseOf(sale, now) === "scheduled";
  /** @type {HTMLFieldSetElement} */
  const fieldset = find("#choice");
  fieldset.disabled = state.attempt !== null;
  find("#picker").hidden = sale.items.length === 1 && !picked.title;
  syncRows(
    find("#items"),
    "#item-row",
    sale.items.map((item) => [item.sku, item]),
    (row, item) => {
      const { available } = item;
      const count =
        available === 0 ? say("noneLeft") : available && !isEarly ? say("left", available) : "";
      fill(row, {
        b: item.title ?? item.sku,
        ".cost": hasOnePrice ? "" : formatMoney(item.price, sale.currency, words.locale),
        ".count": count,
      });
      const radio = { value: item.sku, checked: item === picked, disabled: !isOnOffer(sale, item) };
      Object.assign(find("input", row), radio);
    },
  );
  /** @type {HTMLInputElement} */
  const input = find("#quantity");
  input.max = String(Math.max(1, allowance(sale, state.orders)));
  if (document.activeElement !== input) input.value = String(quantity);
  find("#how-many").hidden = input.max === "1";
}

/**
 * @param {Sale} sale
 * @param {number} now
 */
function showForm(sale, now) {
  const isDone = isOver(sale, now) || allowance(sale, state.orders) === 0;
  find("form").hidden = isDone && !state.attempt;
  find("#again").hidden = phaseOf(sale, now) !== "sold_out";
  showChoice(sale, now);
  const action = actionOf(state, sale, now);
  const [label, link] = [words.actions[action.name] ?? "", shopUrl(action.link, sale)];
  Object.assign(find("#buy"), { disabled: !action.enabled, hidden: link !== "" });
  setText(find("#buy"), label);
  setText(find("#leave"), label);
  showLink(find("#leave"), link);
  const hold = sale.deduct === "hold" ? say("holdFor", periodText(sale.hold_ms)) : "";
  setText(find("#terms"), `${say("limit", sale.per_user)} ${hold}`);
}

/**
 * @param {Sale[]} sales
 * @param {number} now
 */
function showList(sales, now) {
  syncRows(
    find("#sales"),
    "#sale-row",
    sales.map((sale) => [sale.id, sale]),
    (row, sale) => {
      const phase = phaseOf(sale, now);
      const when = phase === "scheduled" ? openingText(sale) : (words.phases[phase] ?? "");
      fill(row, { b: sale.title, ".when": when, ".cost": priceText(sale) });
      showLink(find("a", row), pageUrl(sale.id));
    },
  );
}

/** Moves the countdown and whatever else depends on the time alone. */
export function showTime() {
  const now = serverNow();
  if (!state.sale) return;
  showCountdown(state.sale, now);
  showOrders(state.sale, now);
}

export function showAll() {
  const { sale, list, shopper, offline } = state;
  const now = serverNow();
  document.documentElement.lang = words.locale;
  for (const element of document.querySelectorAll("[data-say]")) {
    setText(element, say(/** @type {Parameters<say>[0]} */ (element.getAttribute("data-say"))));
  }
  const withoutSale =
    state.missing || list?.length === 0 ? "missing" : offline ? "offline" : "loading";
  const outcome = sale ? outcomeOf(state, sale, now) : withoutSale;
  fill(document, {
    "#language": words.otherLanguage,
    "#shopper": shopper ? shopper.name || say("signedIn") : "",
    "#connection": offline && outcome !== "offline" ? say("reconnecting") : "",
  });
  find("#language").lang = words.locale === "en" ? "zh-Hans" : "en";
  find("#status").hidden = Boolean(list?.length);
  showStatus(outcome);
  showList(list ?? [], now);
  if (sale) {
    showPoster(sale, now);
    showForm(sale, now);
    showTime();
  } else {
    setText(find("h1"), say("drops"));
  }
  // A shopper who waits in another tab sees the news in this one's title.
  const news = state.orders.length > 0 ? `${find("#status h2").textContent} · ` : "";
  setText(find("title"), news + find("h1").textContent);
}
