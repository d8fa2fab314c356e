// Who a token names. The claims are read only to guide the shopper; the server checks the token.

/**
 * @typedef {object} Shopper
 * @property {string} token
 * @property {string} id
 * @property {string} name
 * @property {number} expiresAt
 * @property {number} challengedAt
 */

/**
 * @param {string} token
 * @returns {Shopper | null} Null if it is not a JWT.
 */
export function shopperOf(token) {
  if (!/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) return null;
  try {
    const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(payload, (byte) => byte.charCodeAt(0));
    const claims = JSON.parse(new TextDecoder().decode(bytes));
    return {
      token,
      id: String(claims.sub),
      name: typeof claims.name === "string" ? claims.name : "",
      expiresAt: 1000 * claims.exp,
      challengedAt: 1000 * (claims.challenged_at ?? 0),
    };
  } catch {
    return null;
  }
}
