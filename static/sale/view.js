// Putting an outlook into the document, in the shopper's language. It decides nothing.

import { fill, find, setText, syncRows } from "../shared/dom.js";
import { formatMoney } from "../shared/money.js";
import {
  openingText,
  pageUrl,
  periodText,
  priceText,
  shopUrl,
  timeParts,
  timerText,
} from "./format.js";
import { say, words } from "./language.js";
/** @import { Sale } from "../shared/types.js" */
/** @import { Form, Headline, Outlook } from "./outlook.js" */

const LONG_TITLE = 24;

const TONES = Object.entries({
  good: "held won paid reserved entered",
  working: "loading checking sending slow_down busy offline outage waiting runner_up drawing",
  bad:
    "unanswered not_placed not_cancelled not_eligible limit_reached insufficient_stock failed " +
    "pending_gone token_refused",
});

/** @type {(outcome: string) => string} */
const toneOf = (outcome) =>
  TONES.find(([, outcomes]) => outcomes.split(" ").includes(outcome))?.[0] ?? "plain";

/** @type {(phase: string) => string} A newer server may know states that this page does not. */
const phaseText = (phase) => (Object.hasOwn(words.phases, phase) ? words.phases[phase] : phase);

/** @param {Headline} headline */
function showHeadline({ name, cause }) {
  const [title, detail] = words.outcomes[name];
  Object.assign(find("#status").dataset, { outcome: name, tone: toneOf(name) });
  fill(find("#status"), { h2: title, p: detail, small: cause ?? "" });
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
 * @param {string} phase
 */
function showPoster(sale, phase) {
  const stock = sale.items.reduce((sum, item) => sum + item.stock, 0);
  const available = sale.items.reduce((sum, item) => sum + (item.available ?? NaN), 0);
  const isDraw = phase === "draw_open" || phase === "drawing";
  const isCounted = available >= 0 && !isDraw && phase !== "scheduled" && phase !== "ended";
  let supply = isCounted ? say("leftOf", available, stock) : "";
  if (isDraw) supply = say("inDraw", stock);
  if (phase === "scheduled") supply = openingText(sale);
  document.body.dataset.phase = phase;
  fill(document, {
    "#phase": phaseText(phase),
    h1: sale.title,
    "#price": priceText(sale),
    "#supply": supply,
  });
  find("h1").classList.toggle("long", sale.title.length > LONG_TITLE);
  find("#meter").hidden = !isCounted;
  find("#meter").style.setProperty("--share", String(available / stock || 0));
}

/**
 * @param {Outlook} outlook
 * @param {Sale} sale
 * @param {number} now
 */
function showOrders({ orders, headline }, sale, now) {
  syncRows(
    find("#orders"),
    "#order-row",
    orders.map((fate) => [fate.order.id, fate]),
    (row, { order, outcome, figure, isLastKnown, canPay, canCancel }) => {
      const item = sale.items.find(({ sku }) => sku === order.sku);
      const total = order.price && order.price * order.quantity;
      const [title, detail] = outcome === "other_order" ? [order.state] : words.outcomes[outcome];
      // The headline has already said it for a shopper's only order.
      const isTold = orders.length === 1 && headline.orderId === order.id;
      const until = figure?.until && timerText(Date.parse(figure.until) - now);
      Object.assign(row.dataset, { outcome, tone: isLastKnown ? "plain" : toneOf(outcome) });
      fill(row, {
        ".goods": `${item?.title ?? order.sku} × ${order.quantity}`,
        ".total": formatMoney(total, sale.currency, words.locale),
        ".outcome b": isTold ? "" : isLastKnown ? say("lastKnown", title) : title,
        ".outcome span": headline.orderId === order.id || isLastKnown ? "" : (detail ?? ""),
        ".reference": say("order", order.id),
        ".entry": order.entry ? say("entry", order.entry) : "",
        ".figure span": figure ? say(figure.label) : "",
        ".figure b": until ?? figure?.count?.toLocaleString(words.locale) ?? "",
        ".checkout": say("checkout"),
        ".cancel": canCancel ? say("cancel") : "",
      });
      find(".figure", row).hidden = !figure;
      showLink(find(".checkout", row), canPay ? shopUrl(sale.checkout_url, sale, order.id) : "");
    },
  );
}

/**
 * @param {Form} form
 * @param {Sale} sale
 * @param {string} phase
 */
function showChoice({ items, quantity, most, isValid, isLocked }, sale, phase) {
  const hasOnePrice = new Set(sale.items.map((item) => item.price)).size === 1;
  const isCounted = !["scheduled", "draw_open", "drawing"].includes(phase);
  find("#choice").toggleAttribute("disabled", isLocked);
  find("#picker").hidden = items.length === 1 && !items[0].item.title;
  syncRows(
    find("#items"),
    "#item-row",
    items.map((offer) => [offer.item.sku, offer]),
    (row, { item, isChosen, isOnOffer }) => {
      const { available, unpaid } = item;
      const none = say(unpaid ? "allReserved" : unpaid === 0 ? "soldOut" : "noneLeft");
      fill(row, {
        b: item.title ?? item.sku,
        ".cost": hasOnePrice ? "" : formatMoney(item.price, sale.currency, words.locale),
        ".count": available === 0 ? none : available && isCounted ? say("left", available) : "",
      });
      const radio = { value: item.sku, checked: isChosen, disabled: !isOnOffer };
      Object.assign(find("input", row), radio);
    },
  );
  /** @type {HTMLInputElement} */
  const input = find("#quantity");
  input.max = String(most);
  input.setAttribute("aria-invalid", String(!isValid));
  if (input.value !== quantity) input.value = quantity;
  find("#how-many").hidden = most === 1 && isValid;
  setText(find("#range"), isValid ? "" : say("range", most));
}

/**
 * @param {Outlook} outlook
 * @param {Sale} sale
 */
function showForm({ form, action, phase }, sale) {
  find("form").hidden = !form && !action;
  find("#choice").hidden = !form;
  if (form) showChoice(form, sale, phase);
  const [label, link] = [action ? words.actions[action.name] : "", shopUrl(action?.link, sale)];
  fill(document, { "#buy": link ? "" : label, "#leave": label });
  showLink(find("#leave"), link);
  // Unlike a disabled button, it can have the focus, so a keyboard is ready for the opening.
  find("#buy").setAttribute("aria-disabled", String(!action?.enabled));
  const holdFor = sale.draw && sale.draw.state !== "settled" ? "holdForWinners" : "holdFor";
  const hold = sale.deduct === "hold" ? say(holdFor, periodText(sale.hold_ms)) : "";
  fill(document, {
    "#terms": form ? say("limit", sale.per_user) + words.betweenSentences + hold : "",
  });
}

/** @param {Outlook["list"]} list */
function showList(list) {
  syncRows(
    find("#sales"),
    "#sale-row",
    list.map((entry) => [entry.sale.id, entry]),
    (row, { sale, phase }) => {
      const when = phase === "scheduled" ? openingText(sale) : phaseText(phase);
      fill(row, { b: sale.title, ".when": when, ".cost": priceText(sale) });
      showLink(find("a", row), pageUrl(sale.id));
    },
  );
}

/**
 * Moves the timers.
 * @param {Outlook} outlook
 * @param {number} now
 */
export function showTime(outlook, now) {
  const { sale, countdown } = outlook;
  if (sale) showOrders(outlook, sale, now);
  find("#countdown").hidden = !countdown;
  if (!countdown) return;
  setText(find("#countdown-label"), say(countdown.label));
  const parts = timeParts(countdown.until - now);
  document
    .querySelectorAll("#countdown b")
    .forEach((digits, index) => setText(digits, parts[index]));
  find("#days").hidden = parts[0] === "00";
}

/**
 * Shows all but the timers.
 * @param {Outlook} outlook
 */
export function showOutlook(outlook) {
  const { sale, list, notices, shopperName } = outlook;
  document.documentElement.lang = words.locale;
  for (const element of document.querySelectorAll("[data-say]")) {
    setText(element, say(element.getAttribute("data-say") ?? ""));
  }
  fill(document, {
    "#language": words.otherLanguage,
    "#shopper": shopperName === null ? "" : shopperName || say("signedIn"),
    "#connection": notices.map((notice) => words.notices[notice]).join(words.betweenSentences),
  });
  find("#language").lang = words.locale === "en" ? "zh-Hans" : "en";
  find("#status").hidden = list.length > 0;
  find("#again").hidden = !outlook.canCheckAgain;
  showHeadline(outlook.headline);
  showList(list);
  if (sale) {
    showPoster(sale, outlook.phase);
    showForm(outlook, sale);
  } else {
    setText(find("h1"), say("drops"));
  }
  // A shopper who waits in another tab sees the news in this one's title.
  const news = outlook.orders.length > 0 ? `${find("#status h2").textContent} · ` : "";
  setText(find("title"), news + find("h1").textContent);
}
