openapi: 3.1.0
info:
  title: Doorbuster
  version: 0.2.0
  license: { name: MIT, identifier: MIT }
  description: |
    Both listeners of a Doorbuster server. An operation's tags say which of them serve it. Where both
    do, the admin listener takes the admin token, reaches every shopper's orders and shows more fields.

    Tolerate fields, states, error codes and event types that are not listed here. After a 503 or no
    reply the change may have happened, and sending the same request again is safe.
servers:
  - &public { url: "http://127.0.0.1:8080", description: The public listener }
  - &admin { url: "http://127.0.0.1:8081", description: The admin listener }
tags:
  - { name: public, description: For shoppers }
  - { name: admin, description: For the shop }
security:
  - adminToken: []

paths:
  /:
    get:
      operationId: getPage
      tags: [public, admin]
      summary: The sale page, or on the admin listener the dashboard
      security: []
      responses:
        "200": { description: The page, content: { text/html: { schema: { type: string } } } }
        "304": { description: Unchanged since the `If-None-Match` tag }
        default: &error { $ref: "#/components/responses/Error" }

  /healthz:
    get:
      operationId: getHealth
      tags: [public]
      servers: [*public]
      summary: Whether this node can answer purchases
      security: []
      responses:
        "200":
          description: It can
          content:
            application/json:
              schema:
                type: object
                required: [status, role]
                properties:
                  status: { const: ok }
                  role: { enum: [single, leader, follower] }
        default: *error

  /v1/time:
    get:
      operationId: getTime
      tags: [public]
      servers: [*public]
      summary: The server's clock
      security: []
      responses:
        "200":
          description: Milliseconds since 1970
          content:
            application/json:
              schema: { type: object, required: [now_ms], properties: { now_ms: { type: integer } } }
        default: *error

  /v1/sales:
    get:
      operationId: listSales
      tags: [public, admin]
      summary: Every sale that is not archived
      security: [{}, { adminToken: [] }]
      responses:
        "200":
          description: On the public listener, cacheable for one second
          content:
            application/json:
              schema:
                type: object
                required: [sales]
                properties:
                  sales: { type: array, items: { $ref: "#/components/schemas/Sale" } }
        default: *error

  /v1/sales/{sale}:
    parameters:
      - &sale { $ref: "#/components/parameters/Sale" }
    get:
      operationId: getSale
      tags: [public, admin]
      summary: One sale. On the public listener, cacheable for one second
      security: [{}, { adminToken: [] }]
      responses: &saleReply
        "200": { $ref: "#/components/responses/Sale" }
        default: *error
    put:
      operationId: defineSale
      tags: [admin]
      servers: [*admin]
      summary: Create a sale, or change the fields that the body names
      description: A new sale needs `starts_at`, `ends_at` and an item with `sku` and `stock`.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Terms" } } }
      responses:
        "200": { $ref: "#/components/responses/Sale" }
        "201": { $ref: "#/components/responses/Sale", description: The sale is new }
        default: *error

  /v1/sales/{sale}/orders:
    parameters: [*sale]
    post:
      operationId: purchase
      tags: [public]
      servers: [*public]
      summary: Buy
      security: [{ shopperToken: [] }]
      parameters:
        - name: Idempotency-Key
          in: header
          description: The same shopper and key always get the same order
          schema: &key { type: string, minLength: 1, maxLength: 255 }
        - name: Doorbuster-Signature
          in: header
          description: |
            For a `signed` sale: `TIME.HEX`. TIME is in Unix milliseconds, within 30 s of the server's.
            HEX is the HMAC-SHA256, keyed with the pass's text, of `POST\nPATH\nTIME\nBODY`.
          schema: { type: string }
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                sku: { $ref: "#/components/schemas/Name", description: Needed where there are several }
                quantity: { type: integer, minimum: 1, maximum: 1000000, default: 1 }
      responses:
        "200": { $ref: "#/components/responses/Order", description: A repeat }
        "201": { $ref: "#/components/responses/Order", description: A new order }
        "202": { $ref: "#/components/responses/Order", description: A new order that is waiting }
        default: *error
    get:
      operationId: listOrders
      tags: [public, admin]
      summary: One shopper's orders, oldest first
      security: &eitherToken [{ shopperToken: [] }, { adminToken: [] }]
      parameters:
        - { name: user, in: query, description: Required on the admin listener, schema: { type: string } }
      responses: &ordersReply
        "200": { $ref: "#/components/responses/Orders" }
        default: *error

  /v1/sales/{sale}/pass:
    parameters: [*sale]
    get:
      operationId: getPass
      tags: [public]
      servers: [*public]
      summary: The key that signs this shopper's purchases, from the opening on
      security: [{ shopperToken: [] }]
      responses:
        "200":
          description: The pass, with the server's clock
          content:
            application/json:
              schema:
                type: object
                required: [pass, now_ms]
                properties: { pass: { type: string }, now_ms: { type: integer } }
        default: *error

  /v1/sales/{sale}/pause:
    parameters: [*sale]
    post:
      operationId: pauseSale
      tags: [admin]
      servers: [*admin]
      summary: Refuse new purchases. Payments go on
      responses: *saleReply

  /v1/sales/{sale}/resume:
    parameters: [*sale]
    post:
      operationId: resumeSale
      tags: [admin]
      servers: [*admin]
      summary: Undo a pause
      responses: *saleReply

  /v1/sales/{sale}/close:
    parameters: [*sale]
    post:
      operationId: closeSale
      tags: [admin]
      servers: [*admin]
      summary: End the sale for good. Payments go on
      responses: *saleReply

  /v1/sales/{sale}/stock:
    parameters: [*sale]
    post:
      operationId: restock
      tags: [admin]
      servers: [*admin]
      summary: Add units, or withdraw available ones
      parameters:
        - { name: Idempotency-Key, in: header, required: true, schema: *key }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sku, delta]
              properties: { sku: { $ref: "#/components/schemas/Name" }, delta: { type: integer } }
      responses: *saleReply

  /v1/orders/{id}:
    parameters:
      - &order { $ref: "#/components/parameters/Order" }
    get:
      operationId: getOrder
      tags: [public, admin]
      summary: One order. To a shopper, somebody else's is `not_found`
      security: *eitherToken
      responses: &orderReply
        "200": { $ref: "#/components/responses/Order" }
        default: *error

  /v1/orders/{id}/cancel:
    parameters: [*order]
    post:
      operationId: cancelOrder
      tags: [public, admin]
      summary: Cancel an order. A paid one is refused with `already_paid`
      security: *eitherToken
      responses: *orderReply

  /v1/orders/{id}/pay:
    parameters: [*order]
    post:
      operationId: payOrder
      tags: [admin]
      servers: [*admin]
      summary: Report a captured payment. One that cannot be accepted gets `refund_due`
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [payment_id], properties: { payment_id: *key } }
      responses: *orderReply

  /v1/orders/{id}/refund:
    parameters: [*order]
    post:
      operationId: refundOrder
      tags: [admin]
      servers: [*admin]
      summary: Record that a payment was refunded
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [payment_id]
              properties:
                payment_id: *key
                restock:
                  type: boolean
                  default: false
                  description: Put the units on sale again, if this is the accepted payment
      responses: *orderReply

  /v1/refunds-due:
    get:
      operationId: listRefundsDue
      tags: [admin]
      servers: [*admin]
      summary: Orders with a payment still to refund, by id
      parameters:
        - { name: after, in: query, description: The last id of the page before, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 100 } }
      responses: *ordersReply

  /v1/blocked/{user}:
    parameters:
      - { name: user, in: path, required: true, schema: { type: string, minLength: 1, maxLength: 128 } }
    put:
      operationId: blockUser
      tags: [admin]
      servers: [*admin]
      summary: Refuse this shopper's new purchases in every sale
      responses: &blockedReply
        "200":
          description: The shopper's standing
          content:
            application/json:
              schema:
                type: object
                required: [user, blocked]
                properties: { user: { type: string }, blocked: { type: boolean } }
        default: *error
    delete:
      operationId: unblockUser
      tags: [admin]
      servers: [*admin]
      summary: Undo a block
      responses: *blockedReply

  /v1/switches:
    get:
      operationId: listSwitches
      tags: [admin]
      servers: [*admin]
      summary: The degrade switches
      responses: &switchesReply
        "200":
          description: Whether each is on
          content:
            application/json:
              schema:
                type: object
                required: [switches]
                properties:
                  switches:
                    type: object
                    propertyNames: &switch { enum: [lookups, stock_counts, sale_list, page] }
                    additionalProperties: { type: boolean }
        default: *error

  /v1/switches/{name}:
    parameters:
      - { name: name, in: path, required: true, schema: *switch }
    put:
      operationId: setSwitch
      tags: [admin]
      servers: [*admin]
      summary: Turn a switch on or off
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: ["on"], properties: { "on": { type: boolean } } }
      responses: *switchesReply

  /v1/events:
    get:
      operationId: listEvents
      tags: [admin]
      servers: [*admin]
      summary: Durable events after a cursor, in order
      parameters:
        - { name: after, in: query, schema: { type: integer, minimum: 0, default: 0 } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 1000 } }
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [events, next, latest, journal]
                properties:
                  events: { type: array, items: { $ref: "#/components/schemas/Event" } }
                  next: { type: integer, description: The next page's `after` }
                  latest: { type: integer, description: The end of the journal }
                  journal: { type: string, description: The journal that these numbers belong to }
        default: *error

  /v1/stats:
    get:
      operationId: getStats
      tags: [admin]
      servers: [*admin]
      summary: This node's counters, as the dashboard reads them
      responses:
        "200":
          description: Totals since the process started
          content: { application/json: { schema: { $ref: "#/components/schemas/Stats" } } }
        default: *error

  /metrics:
    get:
      operationId: getMetrics
      tags: [admin]
      servers: [*admin]
      summary: Metrics for Prometheus
      responses:
        "200": { description: The text format, content: { text/plain: { schema: { type: string } } } }
        default: *error

components:
  securitySchemes:
    shopperToken: { type: http, scheme: bearer, bearerFormat: JWT, description: "HS256, with `sub` and `exp`" }
    adminToken: { type: http, scheme: bearer, description: The config's `admin.token` }

  parameters:
    Sale: { name: sale, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }
    Order: { name: id, in: path, required: true, schema: { type: string } }

  responses:
    Sale:
      description: The sale
      content: { application/json: { schema: { $ref: "#/components/schemas/Sale" } } }
    Order:
      description: The order
      content: { application/json: { schema: { $ref: "#/components/schemas/Order" } } }
    Orders:
      description: The orders
      content:
        application/json:
          schema:
            type: object
            required: [orders]
            properties:
              orders: { type: array, items: { $ref: "#/components/schemas/Order" } }
    Error:
      description: A refusal. The schema lists each status's codes
      headers:
        Retry-After: { description: "Seconds to wait, with a 429 or a 503", schema: { type: integer } }
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }

  schemas:
    Name: { type: string, pattern: "^[A-Za-z0-9._-]{1,64}$" }
    Time: { type: string, format: date-time }

    Error:
      type: object
      required: [error]
      properties:
        error:
          type: string
          anyOf:
            - { title: "400", enum: [bad_request] }
            - { title: "401", enum: [unauthorized] }
            - { title: "403", enum: [not_eligible, bad_signature, challenge_required] }
            - { title: "404", enum: [not_found] }
            - { title: "405", enum: [method_not_allowed] }
            - { title: "408", enum: [timeout] }
            - title: "409"
              enum: [not_started, paused, ended, limit_reached, insufficient_stock, sold_out,
                     already_paid, refund_due, sale_full]
            - { title: "410", enum: [archived] }
            - { title: "413, 414, 431", enum: [too_large] }
            - { title: "422", enum: [key_reused] }
            - { title: "429", enum: [rate_limited] }
            - { title: "501, 505", enum: [not_implemented] }
            - { title: "503", enum: [overloaded, unavailable] }
        message: { type: string, description: What the caller can mend }
        may_return: { type: boolean, description: "With `sold_out`: whether unpaid holds exist" }
        challenge_url: { type: string, description: With `challenge_required` }
        order: { $ref: "#/components/schemas/Order", description: With `refund_due` }

    Sale:
      type: object
      required: [id, title, state, starts_at, ends_at, per_user, deduct, hold_ms, waitlist, min_level, signed, items]
      properties:
        id: &name { $ref: "#/components/schemas/Name" }
        title: { type: string }
        state: { enum: [scheduled, open, paused, all_held, sold_out, ended] }
        paused: { type: boolean, description: Admin listener only. Also true of a pause before the opening }
        starts_at: &time { $ref: "#/components/schemas/Time" }
        ends_at: *time
        per_user: { type: integer }
        deduct: { enum: [hold, order, payment] }
        hold_ms: { type: integer }
        waitlist: { type: integer }
        min_level: { type: integer }
        signed: { type: boolean }
        currency: { type: string }
        release_rate: { type: integer }
        challenge_ms: { type: integer }
        challenge_url: { type: string }
        sign_in_url: { type: string }
        checkout_url: { type: string }
        draw:
          type: object
          required: [closes_at, commitment, state]
          properties:
            closes_at: *time
            commitment: { type: string }
            state: { enum: [open, settling, settled] }
            seed: { type: string, description: Once the draw has closed }
            entries: { type: integer, description: Once the draw has closed }
        items:
          type: array
          items:
            type: object
            required: [sku, price, stock]
            properties:
              sku: *name
              title: { type: string }
              price: { type: [integer, "null"], description: "Per unit, in minor units" }
              stock: { type: integer }
              available: { type: integer, description: Hidden from shoppers while `stock_counts` is off }
              held: &adminCount { type: integer, description: Admin listener only }
              paid: *adminCount
              waiting: *adminCount

    Terms:
      type: object
      description: The fields of the config's `[[sale]]`. `null` puts one back to its default.
      properties:
        id: *name
        title: &text { type: [string, "null"] }
        starts_at: &moment { type: string, description: With an offset or a zone }
        ends_at: *moment
        per_user: &number { type: [integer, "null"] }
        hold: &period { type: [string, "null"], examples: [10m] }
        deduct: { enum: [hold, order, payment, null] }
        min_level: *number
        waitlist: *number
        waitlist_timeout: *period
        release_rate: *number
        draw: *period
        max_entries: *number
        max_orders: *number
        max_pending: *number
        max_reorders: *number
        signed: { type: [boolean, "null"] }
        challenge: *period
        challenge_url: *text
        sign_in_url: *text
        checkout_url: *text
        currency: *text
        items:
          type: array
          description: Matched by `sku`. Items that are left out stay as they are.
          items:
            type: object
            required: [sku]
            properties:
              sku: *name
              title: *text
              stock: { type: integer, description: A known item's changes only by a restock }
              price: *number

    Order:
      type: object
      required: [id, sale, sku, user, quantity, state, created_at, updated_at]
      properties:
        id: { type: string }
        sale: *name
        sku: *name
        user: { type: string }
        quantity: { type: integer }
        price: { type: integer, description: "Per unit, fixed at purchase" }
        state: { enum: [waiting, pending, held, paid, cancelled, expired, lost, refund_due, refunded] }
        created_at: *time
        updated_at: *time
        expires_at: *time
        payment_id: { type: string }
        waiting_for: { enum: [draw, stock, release] }
        place: { type: integer, description: "In its line, from 1" }
        estimated_at: { $ref: "#/components/schemas/Time", description: When the pace should release it }
        entry: { type: string, description: The shopper's name in the draw's public record }
        payments:
          type: array
          description: Admin listener only
          items: { $ref: "#/components/schemas/Payment" }

    Payment:
      type: object
      required: [payment_id, verdict, refunded]
      properties:
        payment_id: { type: string }
        verdict: { enum: [accepted, refund_due] }
        refunded: { type: boolean }

    Event:
      type: object
      description: docs/operations.md says which fields each type has.
      required: [seq, type, at]
      properties:
        seq: { type: integer }
        type:
          enum: [order_created, payment_received, payment_refunded, order_cancelled, order_timed_out,
                 order_promoted, order_released, order_drawn, order_given_up, sale_defined, sale_paused,
                 sale_resumed, sale_closed, sale_archived, stock_changed, draw_closed, draw_settled,
                 user_blocked, user_unblocked, switch_changed]
        at: *time
        order: { $ref: "#/components/schemas/Order" }
        payment: { $ref: "#/components/schemas/Payment" }
        sale: *name
        terms: { $ref: "#/components/schemas/Terms" }
        commitment: { type: string }
        sku: *name
        delta: { type: integer }
        stock: { type: integer }
        seed: { type: string }
        entries: { type: integer }
        user: { type: string }
        name: *switch
        "on": { type: boolean }

    Stats:
      type: object
      required: [now_ms, outcomes, latency, refunds_due, sinks]
      properties:
        now_ms: { type: integer }
        outcomes: { type: object, additionalProperties: { type: integer } }
        latency:
          type: array
          description: Requests in each band. The last band has no upper bound.
          items:
            type: object
            properties: { le_us: { type: [integer, "null"] }, count: { type: integer } }
        refunds_due: { type: integer }
        sinks:
          type: array
          items:
            type: object
            properties: { name: { type: string }, lag: { type: integer }, connected: { type: boolean } }
