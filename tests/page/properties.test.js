// Seeded sequences of clicks, faults and changes at the server. `SEEDS=5000` runs more of them.

import assert from "node:assert/strict";
import { test } from "node:test";

import { CHINESE, ENGLISH } from "../../static/sale/words.js";
import { jwt, memberToken, ModelServer, providerToken } from "./server.js";
import { FAULTS, MINUTE, SECOND, World } from "./world.js";

const SEEDS = Number(process.env.SEEDS ?? 500);

/** What may be said of an order in each state. */
const WORDS_FOR = {
  held: ["held", "won", "overdue"],
  pending: ["pending", "pending_gone", "overdue"],
  waiting: ["waiting", "entered", "drawing", "runner_up"],
  lost: ["lost", "not_drawn", "draw_off"],
  ...Object.fromEntries(
    ["paid", "expired", "cancelled", "refund_due", "refunded", "voided"].map((state) => [
      state,
      [state],
    ]),
  ),
};
const ABOUT_AN_ORDER = Object.values(WORDS_FOR).flat();
const NOTHING_FOR_YOU = ["sold_out", "ended", "item_gone", "all_held", "line_open", "full"];
const IN_DOUBT =
  "loading checking signing_in orders_unknown sending unanswered offline outage busy slow_down";

/** Keeps its own record of the replies, and holds the outlook against it. */
class Witness {
  orders = new Map();

  constructor(world) {
    this.world = world;
  }

  takeIn() {
    const { heard } = this.world;
    if (heard !== this.load) {
      Object.assign(this, { load: heard, sale: null, hasLookedUp: false, wasRefused: false });
    }
    for (const { kind, path, status, body } of heard.splice(0)) {
      if (body.items) this.sale = body;
      this.hasLookedUp ||= Boolean(body.orders);
      this.wasRefused ||= kind === "post" && status === 409;
      for (const order of body.orders ?? (body.sku ? [body] : [])) {
        const last = this.orders.get(order.id);
        if (!last || order.updated_at > last.updated_at) this.orders.set(order.id, order);
      }
      const paid = body.error === "already_paid" && this.orders.get(path.split("/")[3]);
      if (paid && paid.state !== "refunded") paid.state = "paid";
    }
  }

  /** The opening and the limits, by the model's rules and the orders that the page has heard of. */
  checkOffer({ phase, countdown, action, form, shelf }) {
    const { server, visit, level } = this.world;
    if (shelf) {
      const labels = [shelf.limit, ...shelf.cards.map(({ mark }) => mark)].filter(Boolean);
      assert(labels.every((label) => ENGLISH.labels[label]));
    }
    if (phase === "scheduled" && !visit.known.shopper.isForeign) {
      assert.equal(countdown.until, server.opensFor(level), "it counts to another's opening");
    }
    const hasRoom = ({ sku }) => {
      const [orders, product] = [[...this.orders.values()], server.productOf(sku)];
      const heard = Object.assign(Object.create(server), { orders });
      const isEntry = (order) => order.waiting_for === "draw" && order.product === product;
      return heard.hasRoom({ user: "me", product, quantity: 1 }) && !orders.some(isEntry);
    };
    if (["at_limit", "entered"].includes(action?.name)) {
      assert(!hasRoom(form.items[0].item) && shelf.limit, "it refuses what the limits allow");
    }
    if (!form && !["ended", "sold_out"].includes(phase)) {
      assert(!this.sale.items.some(hasRoom), "it offers nothing, though the limits allow more");
    }
    if (!action?.enabled || action.name === "retry") return;
    assert(this.world.now >= server.opensFor(level), "it opens early");
    assert(hasRoom(form.items.find(({ isChosen }) => isChosen).item), "it offers past a limit");
  }

  check() {
    this.takeIn();
    const { outlook, visit } = this.world;
    const { headline, orders: shown, action, notices } = outlook;
    for (const words of [ENGLISH, CHINESE]) {
      assert(words.outcomes[headline.name], headline.name);
      assert((!action || words.actions[action.name]) && notices.every((n) => words.notices[n]));
    }
    if (!outlook.sale) return assert(IN_DOUBT.includes(headline.name), headline.name);

    for (const order of this.orders.values()) {
      const fate = shown.find((fate) => fate.order.id === order.id);
      assert(fate, "an order is hidden");
      assert(
        WORDS_FOR[order.state].includes(fate.outcome),
        `${order.state} shown as ${fate.outcome}`,
      );
      if (!fate.canPay) continue;
      const isLate = Date.parse(order.expires_at) <= visit.clock.now();
      const { available } = this.sale.items.find(({ sku }) => sku === order.sku) ?? {};
      const isGone = this.sale.state === "sold_out" || available < order.quantity;
      const isSafe = order.state === "held" || (order.state === "pending" && !isGone);
      assert(isSafe && !isLate, "it asks for a payment that must be refunded");
    }
    this.checkOffer(outlook);
    if (ABOUT_AN_ORDER.includes(headline.name) && headline.name !== "drawing") {
      assert(
        shown.some(({ outcome }) => outcome === headline.name),
        "the headline fits no order",
      );
    }
    if (NOTHING_FOR_YOU.includes(headline.name) && !this.wasRefused) {
      assert(
        this.hasLookedUp && shown.length === 0,
        `${headline.name} is said to a possible winner`,
      );
    }
  }
}

function termsFor(pick) {
  const deduct = pick(["hold", "hold", "order", "payment"]);
  const more = { waitlist: pick([0, 2]), draw: pick([undefined, undefined, 40 * SECOND]) };
  const plain = { stock: pick([{ a: 1 }, { a: 3 }, { a: 2, b: 2 }]) };
  const products = {
    stock: { "x-1": 2, "x-2": 1, "y-1": 2, ...pick([{}, { a: 2 }]) },
    limits: { x: 1, y: pick([1, 2, undefined]) },
  };
  const early = {
    opensIn: 30 * SECOND,
    early: { 1: 10 * SECOND, 2: 28 * SECOND },
    draw: undefined,
  };
  return {
    ...pick([plain, products]),
    per_user: pick([1, 2, 3]),
    hold_ms: pick([20 * SECOND, 2 * MINUTE]),
    opensIn: pick([0, 0, 10 * SECOND]),
    lasts: pick([MINUTE, 4 * MINUTE, 10 * MINUTE]),
    deduct,
    ...(deduct !== "payment" && more),
    ...pick([{}, {}, early]),
  };
}

function eventsFor(world, pick) {
  const { server } = world;
  const sku = () => pick(Object.keys(server.stock));
  const onOrder = (orders, action) => () => orders().length > 0 && server[action](pick(orders()));
  const [own, all] = [() => world.own, () => server.orders];
  const buy = () => world.pressBuy({ sku: sku(), quantity: pick(["1", "1", "2"]) });
  return [
    ...[buy, buy, buy, () => world.pressCancel(), () => world.load()],
    ...[onOrder(own, "pay"), onOrder(all, "pay"), onOrder(all, "cancel"), onOrder(own, "refund")],
    ...[onOrder(own, "void"), onOrder(own, "extend")],
    () => server.listed().length > 2 && server.hidden.add(sku()),
    () => server.buy(`other ${world.now}`, sku()),
    () => server.buy(`other ${world.now}`, sku()).status === 201 && server.pay(all().at(-1)),
    // The shopper orders on another device, and then opens the page here.
    () => server.buy("me", sku()) && world.load(),
    // A page that has seen the sale sell out or end asks no more, and says so in its manual.
    () => server.state() === "open" && server.stock[sku()]++,
    () => pick([0, 0, 1]) && (server.endsAt = Math.min(server.endsAt, world.now)),
    () => (server.hasLookups = pick([true, false])),
    () => (server.hasCounts = pick([true, false])),
    () => (server.override = pick([null, null, { state: "full", refusal: "sale_full" }])),
    ...[() => (world.fault = pick(FAULTS)), () => (world.fault = "slow")],
    ...[() => (world.fault = null), () => (world.fault = null)],
    () => world.visit.setHidden(pick([true, false])),
    () => {
      const { level, now } = world;
      const expiring = jwt("HS256", { sub: "me", exp: now / 1000, level });
      const forged = jwt("HS256", { sub: "me", exp: 4e9, level }, "x");
      const provided = providerToken(
        level,
        pick([4e12, now + MINUTE]),
        pick(["good", "good", "x"]),
      );
      world.signIn(pick([world.goodToken, expiring, forged, provided]));
    },
  ];
}

async function play(seed) {
  const world = new World({}, Math.imul(seed, 0x9e3779b1));
  const pick = (choices) => choices[Math.floor(world.random() * choices.length)];
  world.server = new ModelServer(() => world.now, termsFor(pick));
  world.level = pick([0, 1, 2]);
  world.token = world.goodToken = pick([memberToken, providerToken])(world.level);
  const [witness, events] = [new Witness(world), eventsFor(world, pick)];
  world.afterEachEvent = () => witness.check();
  await world.load();
  for (let left = pick([5, 15, 40]); left > 0; left--) {
    await pick(events)();
    await world.pass(pick([0, 0, 100, SECOND, SECOND, 3 * SECOND, 10 * SECOND, 40 * SECOND]));
  }

  // The page must get over the last fault by itself, so the shopper's part comes first.
  if (world.token !== world.goodToken) world.signIn(world.goodToken);
  if (world.visit.known.isHidden) world.visit.setHidden(false);
  await world.pass(SECOND);
  world.fault = pick([null, ...FAULTS]);
  if (pick([true, false])) await world.pressBuy();
  await world.pass(pick([0, 75 * SECOND, 5 * MINUTE]));
  if (world.own.length > 0) world.server.pay(pick(world.own));
  world.fault = null;
  world.server.hasLookups = true;
  await world.pass(90 * SECOND);
  assert(!IN_DOUBT.split(" ").includes(world.headline), `still ${world.headline}`);
  assert.deepEqual(world.outlook.notices, []);
  assert.equal(world.outlook.orders.length, world.own.length);
  // A settled order is looked at ever more rarely.
  await world.pass(40 * MINUTE);
  const states = (orders) => orders.map(({ id, state }) => `${id} ${state}`).sort();
  assert.deepEqual(states(world.outlook.orders.map(({ order }) => order)), states(world.own));
  assert.equal(world.outlook.phase, "ended");
}

test("the page hides and contradicts no order, asks for no doomed payment, and recovers", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    await play(seed).catch((error) => assert.fail(`seed ${seed}: ${error.stack}`));
  }
});
