// A small model of the server: one sale, by the rules of docs/orders.md, at the time it is given.

const LIVE = ["waiting", "pending", "held", "paid"];
export const iso = (ms) => new Date(ms).toISOString();
const answer = (status, body) => ({ status, body });
const refusal = (status, error, more) => answer(status, { error, ...more });

export function tokenFor(user, expiresAt = 4e12, signature = "good") {
  const claims = Buffer.from(JSON.stringify({ sub: user, exp: expiresAt / 1000 }));
  return `e30.${claims.toString("base64url")}.${signature}`;
}

export class ModelServer {
  orders = [];
  hasLookups = true;
  hasCounts = true;
  isPaused = false;
  /** Stands in for the state of an open sale, and refuses purchases with `refusal` if that is set. */
  override = null;

  constructor(now, { stock = { a: 1 }, opensIn = 0, lasts = 3_600_000, draw, ...terms } = {}) {
    Object.assign(this, { now, stock: { ...stock }, startsAt: now() + opensIn });
    this.endsAt = this.startsAt + lasts;
    this.drawAt = draw && this.startsAt + draw;
    this.drawState = draw && "open";
    this.terms = { per_user: 1, deduct: "hold", hold_ms: 120_000, waitlist: 0, ...terms };
  }

  units(wanted) {
    return this.orders.filter(wanted).reduce((sum, order) => sum + order.quantity, 0);
  }

  unpaid(sku) {
    return this.stock[sku] - this.units((order) => order.sku === sku && order.wasPaid);
  }

  free(sku) {
    return this.unpaid(sku) - this.units((order) => order.sku === sku && order.state === "held");
  }

  line(sku) {
    return this.orders.filter((order) => order.sku === sku && order.waiting_for === "stock");
  }

  hasRoom(user, quantity) {
    const live = this.units((order) => order.user === user && LIVE.includes(order.state));
    return live + quantity <= this.terms.per_user;
  }

  mayWait({ sku, quantity }) {
    return this.line(sku).length < this.terms.waitlist && quantity <= this.unpaid(sku);
  }

  move(order, state, waitingFor) {
    const hasDeadline = ["held", "pending"].includes(state) && this.terms.deduct !== "order";
    const at = Math.max(this.now(), Date.parse(order.updated_at) + 1 || 0);
    Object.assign(order, { state, waiting_for: waitingFor, updated_at: iso(at) });
    order.expires_at = hasDeadline ? iso(at + this.terms.hold_ms) : undefined;
    order.wasPaid ||= state === "paid";
  }

  /** Does what the passing of time has made due. */
  catchUp() {
    const [now, hasEnded] = [this.now(), this.now() >= this.endsAt];
    const isDrawn = this.drawState === "open" && now >= this.drawAt && this.drawAt < this.endsAt;
    if (isDrawn) this.drawState = "settled";
    for (const order of this.orders) {
      if (Date.parse(order.expires_at) <= now) this.move(order, "expired");
    }
    for (const order of this.orders.filter(({ state }) => state === "waiting")) {
      const isEntry = order.waiting_for === "draw";
      if (hasEnded) this.move(order, "lost");
      else if (isEntry && !isDrawn) continue;
      else if (this.free(order.sku) >= order.quantity) this.move(order, "held");
      else if (isEntry && this.mayWait(order)) this.move(order, "waiting", "stock");
      else if (isEntry || order.quantity > this.unpaid(order.sku)) this.move(order, "lost");
    }
  }

  state() {
    const skus = Object.keys(this.stock);
    if (this.now() >= this.endsAt) return "ended";
    if (this.now() < this.startsAt) return "scheduled";
    if (this.isPaused) return "paused";
    if (skus.some((sku) => this.free(sku) > 0)) return this.override?.state ?? "open";
    return skus.some((sku) => this.unpaid(sku) > 0) ? "all_held" : "sold_out";
  }

  sale() {
    const items = Object.entries(this.stock).map(([sku, stock]) => {
      const available = this.hasCounts ? this.free(sku) : undefined;
      const unpaid = available === 0 && this.terms.waitlist > 0 ? this.unpaid(sku) : undefined;
      return { sku, stock, price: 1000, available, unpaid };
    });
    return {
      ...{ id: "drop", title: "Drop", sign_in_url: "/in", checkout_url: "/pay", ...this.terms },
      ...{ state: this.state(), starts_at: iso(this.startsAt), ends_at: iso(this.endsAt), items },
      paused: this.isPaused,
      draw: this.drawAt && { closes_at: iso(this.drawAt), state: this.drawState },
    };
  }

  buy(user, sku = "a", quantity = 1, key = Symbol()) {
    this.catchUp();
    const own = this.orders.filter((order) => order.user === user);
    const repeat = own.find((order) => order.key === key);
    if (repeat) return answer(200, repeat);
    const state = this.state();
    if (state === "ended") return refusal(409, "ended");
    if (state === "scheduled") return refusal(409, "not_started");
    if (state === "paused") return refusal(409, "paused");
    if (this.override?.refusal) return refusal(409, this.override.refusal);
    if (!this.hasRoom(user, quantity) || own.some((order) => order.waiting_for === "draw")) {
      return refusal(409, "limit_reached");
    }
    const id = `o${this.orders.length}`;
    const order = { id, sku, user, quantity, key, created_at: iso(this.now()) };
    const takesNow = this.terms.deduct !== "payment";
    if (this.drawState === "open") this.move(order, "waiting", "draw");
    else if (this.free(sku) >= quantity) this.move(order, takesNow ? "held" : "pending");
    else if (this.mayWait(order)) this.move(order, "waiting", "stock");
    else if (this.free(sku) > 0) return refusal(409, "insufficient_stock");
    else return refusal(409, "sold_out", { may_return: takesNow && this.unpaid(sku) > 0 });
    this.orders.push(order);
    return answer(order.state === "waiting" ? 202 : 201, order);
  }

  pay(order) {
    this.catchUp();
    if (order.state === "held") return this.move(order, "paid");
    if (!["pending", "expired", "cancelled"].includes(order.state)) return;
    const isAllowed = order.state === "pending" || this.hasRoom(order.user, order.quantity);
    const isSpare = this.free(order.sku) >= order.quantity && this.drawState !== "open";
    this.move(order, isAllowed && isSpare ? "paid" : "refund_due");
  }

  cancel(order) {
    if (order.state === "paid") return refusal(409, "already_paid");
    if (LIVE.includes(order.state)) this.move(order, "cancelled");
    return answer(200, order);
  }

  refund(order) {
    if (["paid", "refund_due"].includes(order.state)) this.move(order, "refunded");
  }

  route(path, { method, token, body, headers } = {}) {
    this.catchUp();
    if (path === "/v1/time") return answer(200, { now_ms: this.now() });
    if (this.isArchived) return refusal(410, "archived");
    if (path === "/v1/sales/drop") return answer(200, this.sale());
    if (method !== "POST" && !this.hasLookups) {
      return refusal(503, "unavailable", { message: "the shop has switched this off for now" });
    }
    const [, claims, signature] = token.split(".");
    const { sub: user, exp } = JSON.parse(Buffer.from(claims, "base64url"));
    if (signature !== "good") return refusal(401, "unauthorized", { message: "bad signature" });
    if (this.now() > 1000 * (exp + 60)) {
      return refusal(401, "unauthorized", { message: "expired token: its exp has passed" });
    }
    const own = this.orders.filter((order) => order.user === user);
    if (method !== "POST") return answer(200, { orders: own });
    if (path.endsWith("/cancel"))
      return this.cancel(own.find(({ id }) => path.includes(`/${id}/`)));
    const { sku, quantity } = JSON.parse(body);
    return this.buy(user, sku, quantity, headers["Idempotency-Key"]);
  }
}
