//! Requests that meet. Each opens its own connection, so they spread over both workers.

use serde_json::json;

use crate::steps::{ms, open, race};
use crate::support::{sale, wait_until};

/// Races two quantities for `stock` units, many times over, and returns each round's statuses.
fn race_quantities(stock: u64, quantities: [u64; 2]) -> Vec<Vec<u16>> {
    let (shop, server) = open(&sale(stock, "per_user = 12"));
    let round = |round| {
        let user = |index| format!("u{round}-{index}");
        let replies = race(2, |index| server.buy_units(&user(index), quantities[index]));
        for (index, reply) in replies.iter().enumerate().filter(|(_, reply)| reply.status == 201) {
            server.cancel(&user(index), &reply.id()).expect(200);
        }
        replies.iter().map(|reply| reply.status).collect()
    };
    let rounds = (0..25).map(round).collect();
    assert_eq!(server.counts(), [stock, 0, 0]);
    shop.succeeds(&["audit"]);
    rounds
}

#[test]
fn of_twelve_and_two_racing_for_twelve_exactly_one_wins() {
    for statuses in race_quantities(12, [12, 2]) {
        assert!(statuses == [201, 409] || statuses == [409, 201], "{statuses:?}");
    }
}

#[test]
fn a_purchase_that_cannot_fit_never_hides_units_from_one_that_can() {
    for statuses in race_quantities(2, [3, 2]) {
        assert_eq!(statuses, [409, 201]);
    }
}

#[test]
fn a_shopper_who_floods_gets_one_unit_and_costs_the_others_nothing() {
    let (shop, server) = open(&sale(100, ""));
    let flood = race(20, |thread| {
        let attempt = |attempt| match thread % 2 {
            0 => server.buy("greedy").status,
            _ => server.buy_keyed("greedy", &format!("{thread}-{attempt}"), "").status,
        };
        (0..10).map(attempt).collect::<Vec<_>>()
    });
    assert_eq!(flood.concat().iter().filter(|&&status| status == 201).count(), 1);
    assert_eq!(server.counts(), [99, 1, 0]);
    race(9, |thread| (0..11).for_each(|n| drop(server.buy(&format!("{thread}-{n}")).expect(201))));
    server.buy("late").expect_error(409, "sold_out");
    assert_eq!(shop.export().len(), 100);
}

#[test]
fn a_crowd_buys_exactly_the_stock() {
    let (shop, server) = open(&sale(40, ""));
    let buy_some =
        |thread| (0..20).filter(|n| server.buy(&format!("{thread}-{n}")).status == 201).count();
    assert_eq!(race(8, buy_some).iter().sum::<usize>(), 40);
    assert_eq!(server.sale()["state"], "all_held");
    shop.succeeds(&["audit"]);
}

#[test]
fn copies_of_a_payment_that_race_each_other_and_expiry_have_one_effect() {
    let (shop, server) = open(&sale(30, ""));
    // The holds run from shorter than a round trip to longer, so some expire as they are paid.
    for round in 1..=30 {
        server.edit(json!({ "hold": format!("{round}ms") })).expect(200);
        let order = server.buy(&format!("u{round}")).id();
        for reply in race(3, |_| server.pay(&order, "p")) {
            assert_eq!(reply.expect(200)["payments"].as_array().unwrap().len(), 1);
        }
    }
    assert_eq!(server.events("payment_received").len(), 30);
    assert_eq!(server.counts(), [0, 0, 30]);
    shop.succeeds(&["audit"]);
}

#[test]
fn a_double_cancel_returns_one_unit_that_any_worker_can_sell() {
    let (_shop, server) = open(&sale(1, ""));
    for round in 0..20 {
        let user = format!("u{round}");
        let order = server.buy(&user).id();
        server.buy("onlooker").expect_error(409, "sold_out");
        for reply in race(2, |_| server.cancel(&user, &order)) {
            assert_eq!(reply.expect(200)["state"], "cancelled");
        }
        assert_eq!(server.counts(), [1, 0, 0]);
    }
    assert_eq!(server.events("order_cancelled").len(), 20);
}

#[test]
fn unpaid_holds_return_after_a_restart_with_no_traffic() {
    let (shop, server) = open(&sale(100, ""));
    race(6, |thread| {
        for n in 0..10 {
            server.pay(&server.buy(&format!("payer-{thread}-{n}")).id(), "p").expect(200);
        }
    });
    server.edit(json!({ "hold": "2s" })).expect(200);
    race(10, |thread| (0..4).for_each(|n| drop(server.buy(&format!("{thread}-{n}")).expect(201))));
    drop(server);

    shop.configure(&format!("workers = 3\n{}", sale(100, "")));
    let server = shop.serve();
    let expired = || shop.export().iter().filter(|order| order["state"] == "expired").count();
    wait_until("the journal shows 40 expiries", || expired() == 40);
    assert_eq!(server.counts(), [40, 0, 60]);
    for event in server.events("order_timed_out") {
        assert!(ms(&event["at"]) >= ms(&event["order"]["created_at"]) + 2000, "{event}");
    }
}
