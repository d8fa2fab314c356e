use serde_json::{Value, json};

use crate::admin::{refund, restock};
use crate::support::{Server, Shop, from_now, sale, wait_until};

fn page(server: &Server, query: &str) -> Value {
    server.as_admin("GET", &format!("/v1/events?{query}"), "").expect(200)
}

fn read_all(server: &Server, mut after: u64, limit: usize) -> Vec<Value> {
    let mut events = Vec::new();
    loop {
        let page = page(server, &format!("after={after}&limit={limit}"));
        let listed = page["events"].as_array().unwrap();
        assert!(listed.len() <= limit);
        events.extend_from_slice(listed);
        after = page["next"].as_u64().unwrap();
        if page["latest"] == after {
            return events;
        }
    }
}

#[test]
fn the_feed_tells_each_change_once_in_order_from_any_cursor() {
    let shop = Shop::new(&sale(2, ""));
    let server = shop.serve();
    let (paid, cancelled) = (server.buy("ann").id(), server.buy("bo").id());
    server.pay(&paid, "p1").expect(200);
    drop(server);
    let server = shop.serve();
    server.cancel("bo", &cancelled).expect(200);
    refund(&server, &paid, "p1", false).expect(200);
    restock(&server, "k", 3).expect(200);
    server.as_admin("POST", "/v1/sales/drop/pause", "").expect(200);

    let events = read_all(&server, 0, 1000);
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let expected = "sale_defined order_created order_created payment_received order_cancelled \
        payment_refunded stock_changed sale_paused";
    assert_eq!(types.join(" "), expected);
    assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
    let accepted = json!({ "payment_id": "p1", "verdict": "accepted", "refunded": false, "refund_due": false });
    assert_eq!(events[3]["payment"], accepted);
    assert_eq!([&events[5]["order"], &events[4]["order"]], [&shop.export()[0], &shop.export()[1]]);
    assert_eq!((&events[6]["delta"], &events[6]["stock"]), (&json!(3), &json!(5)));
    for after in 0..=events[7]["seq"].as_u64().unwrap() {
        let later = events.iter().filter(|event| event["seq"].as_u64() > Some(after));
        assert_eq!(
            read_all(&server, after, 1 + after as usize % 3),
            Vec::from_iter(later.cloned())
        );
    }
}

#[test]
fn a_reader_at_the_end_keeps_its_cursor_and_then_gets_what_is_new() {
    let shop = Shop::new(&sale(9, ""));
    let server = shop.serve();
    let mut after = page(&server, "")["next"].clone();
    for user in ["ann", "bo", "cy"] {
        let idle = page(&server, &format!("after={after}"));
        assert_eq!((&idle["events"], &idle["next"]), (&json!([]), &after));
        let order = server.buy(user).expect(201);
        let news = page(&server, &format!("after={after}"));
        assert_eq!((&news["events"][0]["order"], &news["events"][1]), (&order, &Value::Null));
        after = news["next"].clone();
    }
    assert_eq!(page(&server, &format!("after={}", u64::MAX))["events"], json!([]));
    for query in ["after=-1", "after=x", "limit=0"] {
        server.as_admin("GET", &format!("/v1/events?{query}"), "").expect_error(400, "bad_request");
    }
}

#[test]
fn a_page_of_large_events_ends_early_and_loses_none() {
    let shop = Shop::new(&sale(1, ""));
    let server = shop.serve();
    let item = |n| json!({ "sku": format!("s{n}"), "stock": 1, "title": "x".repeat(2000) });
    let items = json!({ "items": Vec::from_iter((0..200).map(item)) });
    server.as_admin("PUT", "/v1/sales/drop", &items.to_string()).expect(200);
    for per_user in 2..7 {
        let edit = json!({ "per_user": per_user }).to_string();
        server.as_admin("PUT", "/v1/sales/drop", &edit).expect(200);
    }
    assert!(server.as_admin("GET", "/v1/events?limit=999999999", "").body.len() < 3 << 19);
    assert_eq!(read_all(&server, 0, 1000).len(), 7);
}

#[test]
fn a_draws_seed_stays_out_of_the_feed_until_the_draw_closes() {
    let shop = Shop::new(&sale(1, "draw = '1h'").replace("2020-01-01T00:00:00Z", &from_now(0)));
    let server = shop.serve();
    server.buy("ann").expect(202);
    let before = page(&server, "").to_string();
    let an_hour_earlier = json!({ "starts_at": from_now(-3_600_000) }).to_string();
    server.as_admin("PUT", "/v1/sales/drop", &an_hour_earlier).expect(200);
    let draw = || server.get("/v1/sales/drop").expect(200)["draw"].clone();
    wait_until("the draw is settled", || draw()["state"] == "settled");
    let [seed, commitment] = ["seed", "commitment"].map(|field| draw()[field].to_string());
    assert!(before.contains(&commitment) && !before.contains(&seed), "{before}");
    assert!(page(&server, "").to_string().contains(&seed));
}
