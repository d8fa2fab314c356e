// An order in words.

import { formatMoney } from "../shared/money.js";
import { statsPoll } from "./polling.js";
/** @import { Order } from "../shared/types.js" */

/**
 * @param {Order} order
 * @returns {string}
 */
export function goodsText({ sale, sku, quantity, price }) {
  // A price means nothing until its sale's currency is known.
  const listed = statsPoll.value?.sales.find(({ id }) => id === sale);
  const total = listed
    ? formatMoney(price && price * quantity, listed.currency ?? undefined, "en")
    : "";
  return `${sale} / ${sku} × ${quantity}${total && `, ${total}`}`;
}
