//! What counts against a sale's caps, and whom they refuse first.

use serde_json::json;

use crate::steps::open;
use crate::support::sale;

#[test]
fn accounts_that_buy_and_cancel_cannot_use_up_max_orders() {
    let (_shop, server) = open(&sale(5, "max_orders = 20"));
    let cycle = |user: &str| {
        let reply = server.buy(user);
        (reply.status == 201).then(|| server.cancel(user, &reply.id()).expect(200))
    };
    let made = ["ann", "bo"].map(|user| (0..11).map_while(|_| cycle(user)).count());
    assert_eq!(made, [11, 7]);
    server.buy("bo").expect_error(409, "sale_full");
    server.buy("cy").expect(201);
    assert_eq!(server.sale()["state"], "open");
    server.buy("di").expect(201);

    server.buy("ed").expect_error(409, "sale_full");
    assert_eq!(server.sale()["state"], "full");
    assert_eq!(server.metric("sale_state{sale=\"drop\",state=\"full\"}"), 1.0);
    server.edit(json!({ "max_orders": 21 })).expect(200);
    assert_eq!(server.sale()["state"], "open");
}

#[test]
fn max_reorders_counts_baskets_however_they_are_split() {
    let (_shop, server) = open(&sale(99, "per_user = 20\nmax_reorders = 1"));
    for basket in 0..2 {
        let buy = |n| server.buy_keyed("ann", &format!("{basket}-{n}"), "");
        let orders: Vec<_> = (0..11).map(buy).collect();
        for order in orders {
            order.expect(201);
            server.cancel("ann", &order.id()).expect(200);
        }
    }
    server.buy("ann").expect_error(409, "limit_reached");
}

#[test]
fn only_new_orders_count_against_max_purchase_rate() {
    let (_shop, server) = open(&format!("max_purchase_rate = 1\n{}", sale(1, "per_user = 2")));
    for shopper in 0..20 {
        server.buy_units(&shopper.to_string(), 2).expect_error(409, "insufficient_stock");
    }
    server.buy("ann").expect(201);
}
