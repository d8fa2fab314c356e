// Signing in with an identity provider's token.

import assert from "node:assert/strict";
import { test } from "node:test";

import { buy } from "../../static/sale/purchase.js";
import { jwt, providerToken, tokenFor } from "./server.js";
import { MINUTE, SECOND, World } from "./world.js";

const { equal, deepEqual } = assert;
const exchanges = ({ sent }) => sent.filter(({ kind }) => kind === "exchange").map(({ at }) => at);

function arriving(terms, seed = 1) {
  const world = new World(terms, Math.imul(seed, 0x9e3779b1));
  return Object.assign(world, { token: providerToken(1) });
}

test("a crowd's exchanges are spread out, and each gives the shopper their own opening", async () => {
  const seconds = new Set();
  for (let seed = 1; seed <= 40; seed++) {
    const world = arriving({ opensIn: 2 * MINUTE, early: { 1: MINUTE } }, seed);
    const start = world.now;
    await (await world.load()).pass(5 * SECOND);
    deepEqual([world.outlook.countdown.until, world.outlook.shopperName], [start + MINUTE, "Mia"]);
    seconds.add(Math.floor((exchanges(world)[0] - start) / SECOND));
  }
  assert(seconds.size >= 5, [...seconds].join());
});

test("a late arrival exchanges at once, and a reload does not exchange again", async () => {
  const world = await arriving().load();
  await world.pressBuy();
  await (await world.load()).pass(30 * MINUTE);
  deepEqual([world.outcomes, world.count("exchange")], [["expired"], 1]);
});

test("a refused exchange is tried again, no sooner than asked", async () => {
  for (const fault of ["limited", "overloaded"]) {
    const world = arriving({ opensIn: 5 * MINUTE });
    await world.load();
    world.signIn(providerToken(2));
    Object.assign(world, { fault, sent: [] });
    await world.pass(30 * SECOND);
    deepEqual([world.headline, world.outlook.action], ["signing_in", { name: "signing_in" }]);
    const times = exchanges(world);
    assert(times.length > 2 && times.slice(1).every((at, index) => at - times[index] > SECOND));
    world.fault = null;
    await world.pass(30 * SECOND);
    equal(world.headline, "scheduled");
  }
});

test("a sign-in that would not last until the opening is renewed ahead of it", async () => {
  const world = new World({ opensIn: 6 * MINUTE });
  const fresh = () =>
    jwt("RS256", { sub: "me", iat: world.now / 1000, exp: world.now / 1000 + 300 });
  await Object.assign(world, { token: fresh() }).load();
  await world.pass(3 * MINUTE);
  equal(world.headline, "scheduled");
  await world.pass(40 * SECOND);
  deepEqual([world.headline, world.outlook.action.link], ["token_expiring", "/in"]);
  await Object.assign(world, { token: fresh() }).load();
  await world.pass(6 * SECOND);
  equal(world.headline, "scheduled");
  await world.pass(140 * SECOND);
  await world.pressBuy();
  deepEqual([world.headline, world.count("exchange")], ["held", 2]);
});

test("a token that cannot be exchanged leads back to the sign-in, with the cause", async () => {
  for (const [token, hasIssuer, headline] of [
    [providerToken(1, 4e12, "x"), true, { name: "token_refused", cause: "bad signature" }],
    [providerToken(1, 0), true, { name: "token_expired" }],
    [providerToken(1), false, { name: "token_refused", cause: "not_found" }],
  ]) {
    const world = Object.assign(new World(), { token });
    world.server.hasIssuer = hasIssuer;
    await (await world.load()).pass(MINUTE);
    const { outlook } = world;
    deepEqual(
      [outlook.headline, outlook.action.link, world.count("exchange")],
      [headline, "/in", 1],
    );
  }
});

test("a purchase in doubt outlives a new sign-in", async () => {
  const world = await arriving({ stock: { a: 2 }, per_user: 2 }).load();
  world.fault = "replies_lost";
  await world.pressBuy();
  Object.assign(world, { fault: null, token: providerToken(2) });
  await (await world.load()).pass(SECOND);
  deepEqual([world.headline, world.own.length], ["held", 1]);
});

test("a purchase that goes out with an expired token, just before a new one comes, is sent again", async () => {
  const world = new World();
  await Object.assign(world, { token: providerToken(1, world.now + MINUTE) }).load();
  // The device sleeps, and no timer runs.
  world.now += 5 * MINUTE;
  buy(world.visit);
  world.signIn(tokenFor("me"));
  await world.pass(3 * SECOND);
  deepEqual([world.headline, world.count("post")], ["held", 2]);
});
