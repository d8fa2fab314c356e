// The API's replies, as far as the pages read them. This file holds no code.

/**
 * @typedef {object} Item
 * @property {string} sku
 * @property {string} [title]
 * @property {number | null} price
 * @property {number} stock
 * @property {number} [available] Absent while the stock counts are switched off.
 * @property {number} [unpaid] What may yet return, where none is available and there is a line.
 * @property {number} [held] This and the next two come from the admin API only.
 * @property {number} [paid]
 * @property {number} [waiting]
 */

/**
 * @typedef {object} Sale
 * @property {string} id
 * @property {string} title
 * @property {string} state
 * @property {boolean} paused Also true of a pause before the opening, which `state` hides.
 * @property {string} starts_at
 * @property {string} ends_at
 * @property {number} per_user
 * @property {string} deduct
 * @property {number} hold_ms
 * @property {number} waitlist
 * @property {boolean} signed
 * @property {string} [currency]
 * @property {number} [challenge_ms]
 * @property {string} [challenge_url]
 * @property {string} [sign_in_url]
 * @property {string} [checkout_url]
 * @property {{ closes_at: string, state: string }} [draw]
 * @property {Item[]} items
 */

/**
 * @typedef {object} Order
 * @property {string} id
 * @property {string} sale
 * @property {string} sku
 * @property {string} user
 * @property {number} quantity
 * @property {number} [price]
 * @property {string} state
 * @property {string} created_at
 * @property {string} updated_at
 * @property {string} [expires_at]
 * @property {string} [waiting_for]
 * @property {string} [estimated_at]
 * @property {number} [place]
 * @property {string} [entry]
 * @property {Payment[]} [payments]
 */

/** @typedef {{ payment_id: string, verdict: string, refunded: boolean }} Payment */

export {};
