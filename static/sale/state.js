// Everything that the page knows.

import { remember } from "../shared/session.js";
/** @import { Order, Sale } from "../shared/types.js" */
/** @import { Shopper } from "./shopper.js" */

/** @typedef {{ sku: string, quantity: number }} Choice */
/** @typedef {Choice & { key: string, shopper: string }} Attempt */

/**
 * @typedef {object} State
 * @property {string | null} saleId Null until the address or the list of sales names one.
 * @property {Sale | null} sale
 * @property {Sale[] | null} list What to pick from, where there is no one sale to show.
 * @property {boolean} missing The server has no such sale.
 * @property {boolean} offline The last read got no reply.
 * @property {Shopper | null} shopper
 * @property {Order[]} orders Oldest first.
 * @property {number} revision Rises with each change that would make a look-up in flight stale.
 * @property {Choice | null} choice
 * @property {Attempt | null} attempt A purchase whose outcome is not known yet.
 * @property {string | null} progress How the purchase now under way is going.
 * @property {string | null} refusal Why the last purchase or cancellation failed.
 * @property {number} refusedAt
 * @property {string | null} challengeUrl Set once the server has asked for a challenge.
 */

/** @type {State} */
export const state = {
  saleId: null,
  sale: null,
  list: null,
  missing: false,
  offline: false,
  shopper: null,
  orders: [],
  revision: 0,
  choice: null,
  attempt: null,
  progress: null,
  refusal: null,
  refusedAt: 0,
  challengeUrl: null,
};

/** @param {Partial<State>} changes */
export function update(changes) {
  Object.assign(state, changes);
  if ("choice" in changes) remember(`choice.${state.saleId}`, state.choice);
  if ("attempt" in changes) remember(`attempt.${state.saleId}`, state.attempt);
  dispatchEvent(new Event("statechange"));
}

/** @param {Order} order */
export function keepOrder(order) {
  const others = state.orders.filter(({ id }) => id !== order.id);
  update({ orders: [...others, order], revision: state.revision + 1, refusal: null });
}

/** @param {Shopper | null} shopper */
export function changeShopper(shopper) {
  if (!shopper) remember("token", null);
  update({ shopper, orders: [], revision: state.revision + 1, refusal: null, challengeUrl: null });
}
