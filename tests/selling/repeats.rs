//! The same request twice.

use serde_json::json;

use crate::steps::{ITEM_B, open};
use crate::support::sale;

#[test]
fn a_key_finds_its_order_after_sell_out_cancel_close_and_restart() {
    let (shop, server) = open(&sale(1, ""));
    let first = server.buy_keyed("ann", "k", "");
    assert_eq!(server.buy_keyed("ann", "k", r#"{"sku":"a"}"#).expect(200), first.expect(201));
    let cancelled = server.cancel("ann", &first.id()).expect(200);
    assert_eq!(server.buy_keyed("ann", "k", "").expect(200), cancelled);
    server.control("close");
    drop(server);
    assert_eq!(shop.serve().buy_keyed("ann", "k", "").expect(200), cancelled);
}

#[test]
fn a_key_belongs_to_one_shopper_and_one_request() {
    let (_shop, server) = open(&(sale(5, "per_user = 5") + ITEM_B));
    let buy = |user, key, body| server.buy_keyed(user, key, body);
    buy("ann", "k", r#"{"sku":"a"}"#).expect(201);
    buy("ann", "k", r#"{"sku":"b"}"#).expect_error(422, "key_reused");
    buy("ann", "k", r#"{"sku":"a","quantity":2}"#).expect_error(422, "key_reused");
    buy("bo", "k", r#"{"sku":"a"}"#).expect(201);
    let (longest, too_long) = ("k".repeat(255), "k".repeat(256));
    buy("ann", &longest, r#"{"sku":"a"}"#).expect(201);
    buy("ann", &too_long, r#"{"sku":"a"}"#).expect_error(400, "bad_request");
    assert_eq!(server.counts(), [2, 3, 0]);
}

#[test]
fn a_key_with_no_sku_still_finds_its_order_once_the_sale_has_a_second_item() {
    let (_shop, server) = open(&sale(5, "per_user = 5"));
    let order = server.buy_keyed("ann", "k", "").expect(201);
    server.edit(json!({ "items": [{ "sku": "b", "stock": 1 }] })).expect(200);
    assert_eq!(server.buy_keyed("ann", "k", "").expect(200), order);
    server.buy_keyed("ann", "new", "").expect_error(400, "bad_request");
}

#[test]
fn without_a_key_only_a_live_order_for_the_same_goods_is_a_repeat() {
    let (_shop, server) = open(&sale(9, "per_user = 5"));
    let first = server.buy("ann").id();
    assert_eq!(server.buy("ann").expect(200)["id"], first);
    server.buy_units("ann", 2).expect(201);
    server.cancel("ann", &first).expect(200);
    assert_ne!(server.buy("ann").expect(201)["id"], first);
}

#[test]
fn a_repeat_comes_before_signature_challenge_eligibility_and_window() {
    let (_shop, server) = open(&sale(1, ""));
    let order = server.buy_keyed("ann", "k", "").expect(201);
    let strict =
        json!({ "signed": true, "challenge": "1m", "challenge_url": "/q", "min_level": 9 });
    server.edit(strict).expect(200);
    server.as_admin("PUT", "/v1/blocked/ann", "").expect(200);
    server.control("close");
    assert_eq!(server.buy("ann").expect(200), order);
    assert_eq!(server.buy_keyed("ann", "k", "").expect(200), order);
}

#[test]
fn a_refusal_is_not_remembered() {
    let (_shop, server) = open(&sale(0, ""));
    server.buy_keyed("ann", "k", "").expect_error(409, "sold_out");
    server.restock("delivery", 1).expect(200);
    server.buy_keyed("ann", "k", "").expect(201);
}
