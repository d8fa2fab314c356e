// Products, early access, and what a shop does to an order afterwards.

import assert from "node:assert/strict";
import { test } from "node:test";

import { memberToken } from "./server.js";
import { MINUTE, SECOND, World } from "./world.js";

const { equal, deepEqual } = assert;
const SHOES = {
  stock: { "x-1": 2, "x-2": 2, "y-1": 2, "y-2": 2, "z-1": 2 },
  limits: { x: 1, y: 1, z: 1 },
  per_user: 2,
};
const shop = (terms) => new World({ ...SHOES, ...terms }).load();
const size = ({ outlook }) => outlook.form.items.find(({ isChosen }) => isChosen)?.item.sku;
const marks = ({ outlook }) => outlook.shelf.cards.map(({ mark }) => mark);

test("a size has no default, and each product keeps its own across a reload", async () => {
  const world = await shop();
  await world.pressBuy();
  deepEqual([world.outlook.action, world.count("post")], [{ name: "choose" }, 0]);
  world.visit.choose({ sku: "x-2" });
  world.visit.choose({ product: "y" });
  equal(size(world), undefined);
  world.visit.choose({ sku: "y-1" });
  await world.load();
  const sizes = ["z", "x", "y"].map((product) => (world.visit.choose({ product }), size(world)));
  deepEqual(sizes, ["z-1", "x-2", "y-1"]);
});

test("the countdown asks for a size before it promises that the button will unlock", async () => {
  const world = await shop({ opensIn: MINUTE });
  equal(world.headline, "unchosen");
  world.visit.choose({ sku: "x-2" });
  equal(world.headline, "scheduled");
});

test("a product's limit and the sale's are each told", async () => {
  const world = await shop();
  await world.pressBuy({ sku: "x-1" });
  deepEqual([world.outlook.action.name, world.outlook.shelf.limit], ["at_limit", "atProductLimit"]);
  await world.pressBuy({ sku: "x-2" });
  await world.pressBuy({ sku: "y-2" });
  deepEqual([world.outlook.action, world.outlook.shelf.limit], [null, "atSaleLimit"]);
  deepEqual([marks(world), world.count("post")], [["ordered", "ordered", ""], 2]);
  await world.pressCancel();
  equal(world.outlook.action.name, "buy");
});

test("a limit that was reached on another device is told, and its order found", async () => {
  const world = await shop();
  Object.assign(world.server, { hasLookups: false }).buy("me", "x-1");
  await world.pressBuy({ sku: "x-2" });
  equal(world.headline, "product_limit");
  world.server.hasLookups = true;
  await world.pass(5 * SECOND);
  deepEqual([world.headline, world.outlook.action.name], ["held", "at_limit"]);
});

test("a draw takes one entry for each product, and one for the items that have none", async () => {
  const stock = { ...SHOES.stock, a: 1, b: 1 };
  const world = await shop({ stock, limits: { x: 2, y: 2, z: 2 }, per_user: 9, draw: MINUTE });
  for (const sku of ["x-1", "x-2", "y-1", "a", "b"]) await world.pressBuy({ sku });
  deepEqual([world.count("post"), marks(world)], [3, ["entered", "entered", "", "entered"]]);
  deepEqual([world.outlook.action.name, world.outlook.shelf.limit], ["entered", "atEntryLimit"]);
});

test("a product that has gone says so, and the first with stock is shown first", async () => {
  const world = await shop({ stock: { ...SHOES.stock, "x-1": 0, "x-2": 0 } });
  deepEqual([world.outlook.shelf.chosen, marks(world)], ["y", ["noneLeft", "", ""]]);
  world.visit.choose({ product: "x" });
  deepEqual([world.headline, world.outlook.action.name], ["item_gone", "none_left"]);
});

test("nothing takes the place of a chosen item that is hidden, and its order stays", async () => {
  for (const hidden of [["x-1"], ["x-1", "x-2"], Object.keys(SHOES.stock)]) {
    const world = await shop({ limits: { x: 2, y: 1, z: 1 } });
    await world.pressBuy({ sku: "x-1" });
    world.server.hidden = new Set(hidden);
    await world.pass(6 * SECOND);
    await world.pressBuy();
    deepEqual([world.count("post"), world.outcomes], [1, ["held"]]);
  }
});

test("each level counts down to its own opening, and buys from then on", async () => {
  for (const [level, waitS, access] of [
    [0, 60, "accessOthers"],
    [1, 40, "accessOwn"],
    [3, 10, "accessOwn"],
  ]) {
    const world = new World({ opensIn: MINUTE, early: { 1: 20 * SECOND, 2: 50 * SECOND } });
    const opening = world.now + waitS * SECOND;
    await Object.assign(world, { token: memberToken(level) }).load();
    deepEqual([world.outlook.countdown.until, world.outlook.access.label], [opening, access]);
    await world.pass(opening - world.now - 1);
    deepEqual(world.outlook.action, { name: "scheduled" });
    await world.pass(100);
    await world.pressBuy();
    deepEqual([world.headline, world.count("post")], ["held", 1]);
    await world.pass(MINUTE);
    equal(world.outlook.access.label, "accessAll");
  }
});

test("a pause and a sell-out show during early access", async () => {
  const world = new World({ stock: { a: 1, b: 1 }, opensIn: 9 * MINUTE, early: { 1: 9 * MINUTE } });
  await Object.assign(world, { token: memberToken(1) }).load();
  world.server.isPaused = true;
  await world.pass(4 * SECOND);
  equal(world.headline, "paused");
  world.server.isPaused = false;
  for (const sku of ["a", "b"]) world.server.buy(sku, sku, 1, sku, 1);
  await world.pass(4 * SECOND);
  deepEqual([world.headline, world.outlook.phase], ["all_held", "all_held"]);
});

test("an extended deadline is shown, and a void ends the offer to pay", async () => {
  const world = await shop({ hold_ms: 20 * SECOND });
  await world.pressBuy({ sku: "x-1" });
  world.server.extend(world.own[0]);
  await world.pass(30 * SECOND);
  const [{ figure, canPay }] = world.outlook.orders;
  deepEqual([figure.until, canPay], [world.own[0].expires_at, true]);
  world.server.void(world.own[0]);
  await world.pass(8 * SECOND);
  const [fate] = world.outlook.orders;
  deepEqual([world.headline, fate.canPay, fate.canCancel], ["voided", false, false]);
  equal(world.outlook.action.name, "buy");
});
