//! Amounts, partial refunds, voids and extensions.

use serde_json::{Value, json};

use crate::steps::{assert_mentions, ms, open};
use crate::support::{Response, Server, from_now, sale};

impl Server {
    pub fn amend(&self, order: &str, action: &str, body: Value) -> Response {
        self.as_admin("POST", &format!("/v1/orders/{order}/{action}"), &body.to_string())
    }

    /// The id of each payment that is due a refund, with the reason.
    fn due(&self) -> Vec<String> {
        let orders = self.as_admin("GET", "/v1/refunds-due", "").expect(200)["orders"].clone();
        let payments =
            orders.as_array().unwrap().iter().flat_map(|o| o["payments"].as_array().unwrap());
        let due = payments.filter(|payment| payment["refund_due"] == true);
        due.map(|it| format!("{} {}", it["payment_id"], it["reason"]).replace('"', "")).collect()
    }
}

#[test]
fn too_little_or_another_currency_is_due_a_refund_and_leaves_the_order_alone() {
    let (shop, server) = open(&sale(5, "per_user = 2\ncurrency = 'EUR'"));
    let held = server.buy_units("ann", 2).expect(201);
    let id = held["id"].as_str().unwrap();
    let pay = |body| server.amend(id, "pay", body);
    let short =
        pay(json!({ "payment_id": "short", "amount": 1999 })).expect_error(409, "refund_due");
    assert_eq!(
        [&short["order"]["state"], &short["order"]["expires_at"]],
        [&held["state"], &held["expires_at"]]
    );
    pay(json!({ "payment_id": "short", "amount": 2000 })).expect_error(409, "refund_due");
    pay(json!({ "payment_id": "usd", "amount": 2000, "currency": "USD" }))
        .expect_error(409, "refund_due");
    let long = r#"{"payment_id": 2027011522001412345678901234, "amount": 2000, "currency": "eur"}"#;
    let paid = server.as_admin("POST", &format!("/v1/orders/{id}/pay"), long).expect(200);
    assert_eq!(paid["payment_id"], "2027011522001412345678901234");
    server.pay(id, "2027011522001412345678901234").expect(200);
    server.pay(id, "again").expect_error(409, "refund_due");
    for bad in [
        json!({ "payment_id": 1.5 }),
        json!({ "payment_id": null }),
        json!({ "payment_id": "p", "amount": 19.99 }),
        json!({ "payment_id": "p", "amount": -1 }),
        json!({ "payment_id": "p", "currency": "€" }),
    ] {
        pay(bad).expect_error(400, "bad_request");
    }
    let before = server.order(id);
    drop(server);

    let server = shop.serve();
    assert_eq!(server.order(id), before);
    assert_eq!(server.due(), ["short short_amount", "usd wrong_currency", "again already_paid"]);
    assert_eq!(server.events("payment_received")[0]["payment"], before["payments"][0]);
    assert_eq!(before["payments"][0]["amount"], 1999);
    shop.succeeds(&["audit"]);
}

#[test]
fn an_order_is_refunded_in_parts_once_for_each_refund_id() {
    let (shop, server) = open(&sale(5, "per_user = 4"));
    let id = server.buy_units("ann", 4).id();
    let part = |server: &Server, refund_id, quantity, restock| {
        let body = json!({ "payment_id": "p", "refund_id": refund_id, "quantity": quantity, "restock": restock });
        server.amend(&id, "refund", body)
    };
    server.pay(&id, "p").expect(200);
    part(&server, "r1", 1, true).expect(200);
    drop(server);

    let server = shop.serve();
    let order = part(&server, "r1", 1, true).expect(200);
    assert_eq!((&order["state"], &order["refunded_quantity"]), (&json!("paid"), &json!(1)));
    part(&server, "r1", 2, true).expect_error(422, "key_reused");
    part(&server, "r2", 4, true).expect_error(400, "bad_request");
    part(&server, "r2", 0, true).expect_error(400, "bad_request");
    server.amend(&id, "refund", json!({ "payment_id": "p", "quantity": 1 })).expect(400);
    assert_eq!(server.counts(), [2, 0, 3]);
    server.buy_units("ann", 2).expect_error(409, "limit_reached");
    server.buy_units("ann", 1).expect(201);
    part(&server, "r2", 1, false).expect(200);
    let order = server.refund(&id, "p", true).expect(200);
    assert_eq!((&order["state"], &order["refunded_quantity"]), (&json!("refunded"), &json!(4)));
    assert_eq!(server.counts(), [3, 1, 1]);
    part(&server, "r2", 1, false).expect(200);
    let refund = json!({ "refund_id": "r2", "quantity": 1, "restock": false });
    assert_eq!(server.events("payment_refunded")[1]["refund"], refund);
    shop.succeeds(&["audit"]);
}

#[test]
fn a_void_is_final_and_makes_every_payment_due_a_refund() {
    let (shop, server) = open(&sale(2, "waitlist = 1"));
    let [paid, held, waiting] = ["bot", "bo", "cy"].map(|user| server.buy(user).id());
    server.pay(&paid, "first").expect(200);
    assert_mentions(&server.amend(&paid, "void", json!({ "reason": "" })).text(), &["reason"]);
    for _ in 0..2 {
        assert_eq!(
            server.amend(&paid, "void", json!({ "reason": "a bot" })).expect(200)["state"],
            "voided"
        );
    }
    assert_eq!(server.state(&waiting), "held");
    server.amend(&held, "void", json!({ "reason": "damaged", "restock": false })).expect(200);
    server.pay(&held, "late").expect_error(409, "refund_due");
    assert_eq!(server.cancel("bo", &held).expect(200)["state"], "voided");
    drop(server);

    let server = shop.serve();
    assert_eq!(server.due(), ["first voided", "late voided"]);
    assert_eq!(server.refund(&paid, "first", true).expect(200)["refunded_quantity"], 1);
    server.refund(&held, "late", true).expect(200);
    assert_eq!((server.due(), server.counts()), (vec![], [0, 1, 1]));
    assert_eq!([server.state(&paid), server.state(&held)], ["voided"; 2]);
    assert_eq!(server.events("order_voided")[0]["reason"], "a bot");
    shop.succeeds(&["audit"]);
}

#[test]
fn a_deadline_moves_only_later_and_at_most_30_days_ahead() {
    let (shop, server) = open(&sale(2, ""));
    let (id, until) = (server.buy("ann").id(), json!(from_now(3_600_000)));
    let extend = |until: Value| server.amend(&id, "extend", json!({ "until": until }));
    for asked in [until.clone(), until.clone(), from_now(-1000).into()] {
        assert_eq!(ms(&extend(asked).expect(200)["expires_at"]), ms(&until));
    }
    assert_mentions(&extend(from_now(31 * 86_400_000).into()).text(), &["30 days"]);
    assert_mentions(&extend("tomorrow".into()).text(), &["is not a time"]);
    assert_eq!(server.events("order_extended").len(), 1);
    server.pay(&id, "p").expect(200);
    extend(until).expect_error(409, "not_extendable");
    shop.succeeds(&["audit"]);
}
