//! The waiting line and the pace.

use serde_json::json;

use crate::steps::{ms, open};
use crate::support::sale;

#[test]
fn returned_units_go_to_the_earliest_waiter_that_fits() {
    let (shop, server) = open(&sale(2, "waitlist = 3\nper_user = 2"));
    let (first, second) = (server.buy("ann").id(), server.buy("bo").id());
    let waiters = [("pair", 2), ("cy", 1), ("di", 1)].map(|(user, n)| server.buy_units(user, n));
    for (waiter, place) in waiters.iter().zip(1..) {
        assert_eq!(waiter.expect(202)["place"], place);
    }
    assert_eq!(server.buy("ed").expect_error(409, "sold_out")["may_return"], true);
    drop(server);

    let server = shop.serve();
    let states = || waiters.each_ref().map(|waiter| server.state(&waiter.id()));
    server.cancel("ann", &first).expect(200);
    assert_eq!(states(), ["waiting", "held", "waiting"]);
    assert_eq!(server.buy("di").expect(200)["place"], 2);
    server.pay(&first, "late").expect_error(409, "refund_due");
    server.pay(&second, "p").expect(200);
    assert_eq!(states(), ["lost", "held", "waiting"]);
    server.restock("k", 1).expect(200);
    assert_eq!(states(), ["lost", "held", "held"]);
    shop.succeeds(&["audit"]);
}

#[test]
fn a_pause_keeps_returned_units_for_the_line() {
    let (_shop, server) = open(&sale(1, "waitlist = 1"));
    let (holder, waiter) = (server.buy("ann").id(), server.buy("bo").id());
    server.control("pause");
    server.cancel("ann", &holder).expect(200);
    server.pay(&holder, "late").expect_error(409, "refund_due");
    server.pay(&waiter, "early").expect_error(409, "refund_due");
    assert_eq!(server.state(&waiter), "waiting");
    server.control("resume");
    let promoted = server.order(&waiter);
    assert_eq!(ms(&promoted["expires_at"]) - ms(&promoted["updated_at"]), 600_000);
    server.pay(&waiter, "early").expect_error(409, "refund_due");
    server.pay(&waiter, "in time").expect(200);
    server.buy("cy").expect_error(409, "sold_out");
}

#[test]
fn waiters_are_let_go_when_they_time_out_or_the_sale_ends() {
    let (_shop, server) = open(&sale(1, "waitlist = 5"));
    let (holder, patient) = (server.buy("ann").id(), server.buy("bo").id());
    server.edit(json!({ "waitlist_timeout": "1ms" })).expect(200);
    server.wait_for_state(&server.buy("cy").id(), "lost");
    assert_eq!(server.state(&patient), "waiting");
    server.control("close");
    server.wait_for_state(&patient, "lost");
    assert_eq!(server.state(&holder), "held");
}

#[test]
fn paced_winners_keep_their_units_and_are_released_in_turn() {
    let (shop, server) = open(&sale(30, "release_rate = 1"));
    let replies: Vec<_> = (0..30).map(|n| server.buy(&format!("u{n}"))).collect();
    let last = replies[29].expect(202);
    assert_eq!(last["waiting_for"], "release");
    assert!(ms(&last["estimated_at"]) >= ms(&replies[0].expect(201)["created_at"]) + 28_000);
    assert_eq!(server.counts(), [0, 30, 0]);
    server.buy("late").expect_error(409, "sold_out");
    server.control("close");
    server.edit(json!({ "release_rate": 500 })).expect(200);
    server.wait_for_state(&replies[29].id(), "held");
    assert!(shop.export().iter().all(|order| order["state"] == "held"));
    shop.succeeds(&["audit"]);
}
