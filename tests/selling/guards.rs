//! What is turned away before it reaches the stock. Windows are an hour long, so none runs out.

use hmac::{Hmac, Mac};
use serde_json::{Value, json};

use crate::steps::{ORDERS, open, race};
use crate::support::{Response, Server, from_now, now_ms, sale, token_with};

const PASS: &str = "/v1/sales/drop/pass";

fn rule(by: &str, requests: u64, options: &str) -> String {
    format!("[[rate_limit]]\nby = '{by}'\nrequests = {requests}\nper = '1h'\n{options}\n")
}

fn buy_claiming(server: &Server, user: &str, mut claims: Value) -> Response {
    (claims["sub"], claims["exp"]) = (user.into(), 4_000_000_000_u64.into());
    server.buy_bearing(&token_with(&claims))
}

fn status_from(server: &Server, forwarded_for: &str) -> u16 {
    server.buy_with("ann", &[("X-Forwarded-For", forwarded_for)], "").status
}

#[test]
fn a_shoppers_limit_is_shared_by_the_workers_and_counted_for_each_route() {
    let (_shop, server) = open(&(rule("user", 5, "") + &sale(9, "")));
    let order = server.buy("ann").id();
    let replies = race(20, |_| server.buy("ann"));
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 4);
    let refused = server.buy("ann");
    refused.expect_error(429, "rate_limited");
    assert!((600..=720).contains(&refused.header("retry-after").unwrap().parse::<u64>().unwrap()));
    server.buy("bo").expect(201);
    server.as_shopper("ann", "GET", ORDERS, "").expect(200);
    (0..7).for_each(|_| drop(server.cancel("ann", &order).expect(200)));
}

#[test]
fn cancels_are_limited_only_when_named() {
    let (_shop, server) = open(&(rule("user", 1, "routes = ['cancel']") + &sale(9, "")));
    let order = server.buy("ann").id();
    server.buy("ann").expect(200);
    server.cancel("ann", &order).expect(200);
    server.cancel("ann", &order).expect_error(429, "rate_limited");
}

#[test]
fn rotating_the_left_of_x_forwarded_for_stays_in_one_bucket() {
    let (_shop, server) =
        open(&format!("trusted_proxies = ['127.0.0.1']\n{}{}", rule("ip", 2, ""), sale(0, "")));
    let statuses = [1, 2, 3].map(|n| status_from(&server, &format!("198.51.100.{n}, 203.0.113.7")));
    assert_eq!(statuses, [409, 409, 429]);
    let two_lines = [("X-Forwarded-For", "198.51.100.9"), ("x-forwarded-for", "203.0.113.7")];
    server.buy_with("bo", &two_lines, "").expect_error(429, "rate_limited");
    assert_eq!(status_from(&server, "203.0.113.8"), 409);
}

#[test]
fn an_untrusted_peers_x_forwarded_for_is_ignored_and_bad_tokens_count() {
    let (_shop, server) = open(&(rule("ip", 2, "") + &sale(0, "")));
    server.buy_bearing("nonsense").expect_error(401, "unauthorized");
    assert_eq!([1, 2].map(|n| status_from(&server, &format!("203.0.113.{n}"))), [409, 429]);
}

#[test]
fn ipv6_counts_by_its_64_and_exempt_ranges_not_at_all() {
    let limit = rule("ip", 1, "exempt = ['192.0.2.0/24']");
    let (_shop, server) =
        open(&format!("trusted_proxies = ['127.0.0.0/8']\n{limit}{}", sale(0, "")));
    let clients = ["2001:db8::1", "2001:db8::2:3", "2001:db8:0:1::1", "192.0.2.1", "192.0.2.1"];
    assert_eq!(clients.map(|client| status_from(&server, client)), [409, 429, 409, 409, 409]);
}

#[test]
fn a_rule_can_ask_for_the_challenge_in_place_of_a_wait() {
    let (_shop, server) = open(&(rule("user", 1, "action = 'challenge'") + &sale(0, "")));
    server.buy("ann").expect_error(409, "sold_out");
    server.buy("ann").expect_error(429, "rate_limited");
    server.edit(json!({ "challenge_url": "/quiz" })).expect(200);
    assert_eq!(server.buy("ann").expect_error(403, "challenge_required")["challenge_url"], "/quiz");
    buy_claiming(&server, "ann", json!({ "challenged_at": now_ms() / 1000 }))
        .expect_error(409, "sold_out");
}

#[test]
fn a_sales_challenge_must_be_recent() {
    let url = "https://shop.example/quiz?a=\"1\"";
    let (_shop, server) = open(&sale(9, &format!("challenge = '5m'\nchallenge_url = '{url}'")));
    let now = now_ms() / 1000;
    for at in [json!(null), json!(now - 310), json!(now + 600), json!(now * 1000), json!(-1)] {
        let reply = buy_claiming(&server, "ann", json!({ "challenged_at": at }));
        assert_eq!(reply.expect_error(403, "challenge_required")["challenge_url"], url);
    }
    buy_claiming(&server, "ann", json!({ "challenged_at": now - 100 })).expect(201);
}

#[test]
fn low_levels_and_blocked_shoppers_are_not_eligible() {
    let (shop, server) = open(&sale(9, "min_level = 2"));
    let (user, path) = ("a/b 安+", "/v1/blocked/a%2Fb%20%E5%AE%89+");
    server.buy(user).expect_error(403, "not_eligible");
    buy_claiming(&server, user, json!({ "level": 1 })).expect_error(403, "not_eligible");
    assert_eq!(server.as_admin("PUT", path, "").expect(200)["user"], user);
    server.as_admin("PUT", "/v1/blocked/%FF", "").expect_error(400, "bad_request");
    drop(server);

    let server = shop.serve();
    buy_claiming(&server, user, json!({ "level": 2 })).expect_error(403, "not_eligible");
    server.as_admin("DELETE", path, "").expect(200);
    buy_claiming(&server, user, json!({ "level": 2 })).expect(201);
}

pub fn signature(pass: &Value, path: &str, time: u64, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(pass["pass"].as_str().unwrap().as_bytes());
    let mac = mac.unwrap().chain_update(format!("POST\n{path}\n{time}\n{body}"));
    format!("{time}.{}", hex::encode(mac.finalize().into_bytes()))
}

#[test]
fn a_signed_sale_refuses_forged_stale_and_borrowed_signatures() {
    let (shop, server) = open(&sale(9, "signed = true\nper_user = 2"));
    let [own, borrowed] =
        ["ann", "bo"].map(|user| server.as_shopper(user, "GET", PASS, "").expect(200));
    drop(server);

    let server = shop.serve();
    let (now, body) = (now_ms(), r#"{"quantity":2}"#);
    server.buy_with("ann", &[], body).expect_error(403, "bad_signature");
    for bad in [
        signature(&borrowed, ORDERS, now, body),
        signature(&own, ORDERS, now - 31_000, body),
        signature(&own, ORDERS, now + 120_000, body),
        signature(&own, ORDERS, now, "{}"),
        signature(&own, "/v1/sales/other/orders", now, body),
        signature(&own, ORDERS, now - 1, body).replace(&(now - 1).to_string(), &now.to_string()),
        format!("{now}."),
        "nonsense".into(),
    ] {
        server
            .buy_with("ann", &[("Doorbuster-Signature", &bad)], body)
            .expect_error(403, "bad_signature");
    }
    let good = signature(&own, ORDERS, now_ms(), body);
    server.buy_with("ann", &[("Doorbuster-Signature", &good)], body).expect(201);
}

#[test]
fn no_pass_can_be_had_or_kept_from_before_the_opening() {
    let (_shop, server) = open(&sale(9, "signed = true"));
    server.get(PASS).expect_error(401, "unauthorized");
    let old = server.as_shopper("ann", "GET", PASS, "").expect(200);
    server.edit(json!({ "starts_at": from_now(3_600_000) })).expect(200);
    server.as_shopper("ann", "GET", PASS, "").expect_error(409, "not_started");
    server.buy("ann").expect_error(409, "not_started");
    server.edit(json!({ "starts_at": from_now(-1000) })).expect(200);
    let stale = signature(&old, ORDERS, now_ms(), "");
    server
        .buy_with("ann", &[("Doorbuster-Signature", &stale)], "")
        .expect_error(403, "bad_signature");
}

#[test]
fn the_purchase_cap_sheds_new_orders_and_nothing_else() {
    let (_shop, server) = open(&format!("max_purchase_rate = 1\n{}", sale(999, "")));
    let order = server.buy("ann").id();
    let mut replies = (0..100).map(|n| server.buy(&format!("u{n}")));
    let shed = replies.find(|reply| reply.status != 201).unwrap();
    shed.expect_error(503, "overloaded");
    assert_eq!(shed.header("retry-after"), Some("1"));
    server.buy("ann").expect(200);
    server.pay(&order, "p").expect(200);
}

#[test]
fn switches_shed_reads_outlive_a_restart_and_never_stop_a_sale() {
    let (shop, server) = open(&sale(9, ""));
    let names = ["lookups", "stock_counts", "sale_list", "page"];
    let set = |server: &Server, name: &str, on: bool| {
        server.as_admin("PUT", &format!("/v1/switches/{name}"), &json!({ "on": on }).to_string())
    };
    names.iter().for_each(|name| drop(set(&server, name, false).expect(200)));
    set(&server, "purchases", false).expect_error(404, "not_found");
    drop(server);

    let server = shop.serve();
    let order = server.buy("ann").id();
    let paths = [ORDERS, &format!("/v1/orders/{order}"), "/v1/sales", "/"];
    let statuses = || paths.map(|path| server.as_shopper("ann", "GET", path, "").status);
    assert_eq!(statuses(), [503; 4]);
    assert!(server.sale()["items"][0].get("available").is_none());
    server.cancel("ann", &order).expect(200);
    assert_eq!(server.counts(), [9, 0, 0]);
    names.iter().for_each(|name| drop(set(&server, name, true).expect(200)));
    assert_eq!(statuses(), [200; 4]);
    assert_eq!(server.sale()["items"][0]["available"], 9);
}
