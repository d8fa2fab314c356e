// Exchanging an identity provider's token for one of the server's, which purchases need. Checking
// a provider's signature is costly, so a crowd must not ask at once, or at the opening. The server's
// token expires with the provider's, so each is exchanged once.

import { learnShopper, troubleOf } from "./known.js";
import { opensAt } from "./rules.js";
import { shopperOf } from "./shopper.js";
/** @import { Reply } from "../shared/http.js" */
/** @import { Known } from "./known.js" */
/** @import { Visit } from "./visit.js" */

/** The shopper's level and orders are unknown meanwhile, so this is short. */
const SPREAD_MS = 5000;
const CALM_BEFORE_MS = 10_000;

/**
 * Sets the time of the exchange, if it has none.
 * @param {Known} known
 * @param {number} now
 * @param {() => number} random
 */
export function planExchange({ login, sale }, now, random) {
  if (!login || !sale || login.dueAt !== null) return;
  // Any of the openings may turn out to be this shopper's.
  const room = opensAt(sale, { level: Infinity }) - CALM_BEFORE_MS - now;
  login.dueAt = now + random() * Math.max(0, Math.min(SPREAD_MS, room));
}

/**
 * @param {Known} known
 * @param {string} token The server's, for the provider's that is known.
 */
export function learnExchange(known, token) {
  if (known.login) known.login.dueAt = Infinity;
  learnShopper(known, shopperOf(token));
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
    known.tokenFault = reply.body.message ?? reply.body.error;
  }
  return reply;
}
