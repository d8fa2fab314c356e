// Exchanging an identity provider's token for one of the server's, which purchases need. Checking
// a provider's signature is costly, so a crowd must not ask at once, or at the opening.

import { learnShopper, troubleOf } from "./known.js";
import { opensAt } from "./rules.js";
import { shopperOf } from "./shopper.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Sale } from "../shared/types.js" */
/** @import { Known } from "./known.js" */
/** @import { Shopper } from "./shopper.js" */
/** @import { Visit } from "./visit.js" */

/** The shopper's level and orders are unknown meanwhile, so this is short. */
const FIRST_SPREAD_MS = 5000;
const CALM_BEFORE_MS = 10_000;
const CALM_AFTER_MS = 30_000;

/**
 * @param {Shopper} shopper
 * @param {Sale} sale
 * @param {number} now
 * @param {number} chance From 0 to 1.
 * @returns {number}
 */
function renewalTime(shopper, sale, now, chance) {
  const opening = opensAt(sale, shopper);
  const [calmFrom, calmUntil] = [opening - CALM_BEFORE_MS, opening + CALM_AFTER_MS];
  const life = shopper.expiresAt - now;
  const usual = now + life * (0.5 + 0.3 * chance);
  if (usual < calmFrom || usual > calmUntil) return usual;
  const spare = shopper.expiresAt - calmUntil;
  if (spare > 0) return calmUntil + (spare * chance) / 2;
  // Going early helps only if a token from then would last through the rush.
  const early = calmFrom - (life * chance) / 4;
  return early > now && early + life > calmUntil ? early : usual;
}

/**
 * Sets the time of the next exchange, if it has none.
 * @param {Known} known
 * @param {number} now
 * @param {() => number} random
 */
export function planExchange({ login, shopper, sale }, now, random) {
  if (!login || !shopper || !sale || login.dueAt !== null) return;
  if (shopper.isForeign) {
    // Any of the openings may turn out to be this shopper's.
    const room = opensAt(sale, { level: Infinity }) - CALM_BEFORE_MS - now;
    login.dueAt = now + random() * Math.max(0, Math.min(FIRST_SPREAD_MS, room));
  } else if (shopper.expiresAt >= login.expiresAt - 1000) login.dueAt = Infinity;
  else login.dueAt = renewalTime(shopper, sale, now, random());
}

/**
 * @param {Known} known
 * @param {string} token The server's, for the provider's that is known.
 */
export function learnExchange(known, token) {
  const { login, shopper: before } = known;
  const shopper = shopperOf(token);
  if (!login || !before || !shopper) return;
  shopper.name ||= before.name;
  const isRenewal = !before.isForeign && known.tokenFault === null;
  login.dueAt = isRenewal && shopper.expiresAt <= before.expiresAt ? Infinity : null;
  if (isRenewal) known.shopper = shopper;
  else learnShopper(known, shopper);
}

/**
 * @param {Visit} visit
 * @returns {Promise<Reply>}
 */
export async function exchangeToken({ known, device }) {
  const { login } = known;
  const reply = await device.request("/v1/tokens", { method: "POST", token: login?.token });
  if (!login || login !== known.login || troubleOf(reply)) return reply;
  if (reply.ok) learnExchange(known, reply.body.token);
  else if (reply.status === 401 || reply.status === 404) {
    login.dueAt = Infinity;
    // A token that could not be renewed is still good until it expires.
    if (known.shopper?.isForeign) known.tokenFault = reply.body.message ?? reply.body.error;
  }
  return reply;
}
