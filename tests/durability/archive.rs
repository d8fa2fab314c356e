//! `doorbuster archive`. The simulation crashes it at every step.

use std::fs;

use serde_json::{Value, json};

use crate::assert_says;
use crate::layout::{Segment, files_in};
use crate::support::{Postgres, Server, Shop, sale, wait_until};

fn close(server: &Server) {
    server.as_admin("POST", "/v1/sales/drop/close", "").expect(200);
}

fn feed(server: &Server, after: &Value) -> Value {
    server.as_admin("GET", &format!("/v1/events?after={after}"), "").expect(200)
}

fn two_sales() -> String {
    sale(3, "") + &sale(3, "").replace("'drop'", "'next'")
}

/// `drop` is closed with one order paid, and `next` runs on. Also gives the feed's cursor.
fn one_finished_sale() -> (Shop, Value) {
    let shop = Shop::new(&two_sales());
    let server = shop.serve();
    let order = server.buy("archived-buyer").id();
    server.as_shopper("bo", "POST", "/v1/sales/next/orders", "").expect(201);
    server.as_admin("PUT", "/v1/blocked/bot", "").expect(200);
    server.pay(&order, "p1").expect(200);
    close(&server);
    let cursor = feed(&server, &json!(0))["next"].clone();
    (shop, cursor)
}

#[test]
fn an_archived_sale_leaves_the_journal_and_stays_readable() {
    let (shop, _) = one_finished_sale();
    let read = || (shop.export(), shop.succeeds(&["audit"]));
    let before = read();
    assert_says(&shop.succeeds(&["archive"]), &["Archived the sale drop", "orders: 1"]);
    assert_eq!(read(), before);
    let segments = Segment::all(&shop);
    assert_eq!(segments.len(), 1);
    assert!(memchr::memmem::find(&segments[0].bytes, b"archived-buyer").is_none());
    let one_sale = shop.succeeds(&["export", "--format", "jsonl", "--sale", "drop"]);
    assert_eq!(serde_json::from_str::<Value>(&one_sale).unwrap(), before.0[0]);
    assert_says(&shop.succeeds(&["archive", "--sale", "drop"]), &["already archived"]);
    assert_says(&shop.succeeds(&["archive"]), &["No sale in the journal has ended"]);
}

#[test]
fn the_tombstone_keeps_the_sale_from_being_filled_again() {
    let (shop, cursor) = one_finished_sale();
    let orders = shop.export();
    shop.succeeds(&["archive"]);
    let server = shop.serve();
    server.buy("cy").expect_error(410, "archived");
    server.pay(orders[0]["id"].as_str().unwrap(), "p2").expect_error(410, "archived");
    server.as_admin("PUT", "/v1/sales/drop", "{}").expect_error(410, "archived");

    let buy_next = |user| server.as_shopper(user, "POST", "/v1/sales/next/orders", "");
    assert_eq!(buy_next("bo").expect(200), orders[1]);
    buy_next("bot").expect_error(403, "not_eligible");
    buy_next("cy").expect(201);
    let since = feed(&server, &cursor);
    let types: Vec<_> = since["events"].as_array().unwrap().iter().map(|e| &e["type"]).collect();
    assert_eq!(types, ["sale_archived", "order_created"]);
}

#[test]
fn a_second_archiving_keeps_the_first() {
    let (shop, _) = one_finished_sale();
    shop.succeeds(&["archive"]);
    let server = shop.serve();
    server.cancel("bo", shop.export()[1]["id"].as_str().unwrap()).expect(200);
    server.as_admin("POST", "/v1/sales/next/close", "").expect(200);
    drop(server);
    let before = (shop.export(), shop.succeeds(&["audit"]));
    assert_says(&shop.succeeds(&["archive"]), &["Archived the sale next"]);
    assert_eq!((shop.export(), shop.succeeds(&["audit"])), before);
    shop.serve().buy("cy").expect_error(410, "archived");
}

#[test]
fn it_refuses_while_anything_is_open() {
    let shop = Shop::new(&sale(1, ""));
    let refusal = |flags: &[&str]| shop.fails(&[&["archive", "--sale", "drop"], flags].concat());
    assert_says(&refusal(&[]), &["there is no journal"]);
    let server = shop.serve();
    let order = server.buy("ann").id();
    assert_says(&refusal(&[]), &["in use by another doorbuster"]);
    drop(server);
    assert_says(&refusal(&[]), &["it runs until 2100", "still held, pending or waiting (1)"]);
    assert_says(&refusal(&["--sale", "typo"]), &["no sale \"typo\""]);

    let server = shop.serve();
    server.pay(&order, "p1").expect(200);
    server.pay(&order, "p2").expect_error(409, "refund_due");
    close(&server);
    drop(server);
    assert_says(&refusal(&[]), &["refunds are due (1)"]);

    let server = shop.serve();
    let refund = format!("/v1/orders/{order}/refund");
    server.as_admin("POST", &refund, r#"{"payment_id":"p2"}"#).expect(200);
    let cursor = feed(&server, &json!(0))["next"].as_u64().unwrap();
    drop(server);
    assert_says(&refusal(&["--feed-cursor", &(cursor - 1).to_string()]), &["the feed has events"]);
    assert!(!shop.path().join("data/archive").exists());
    shop.succeeds(&["archive", "--feed-cursor", &cursor.to_string()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_refuses_until_each_sink_has_the_sale() {
    let ((shop, _), mut database) = (one_finished_sale(), Postgres::start());
    shop.configure(&format!("[[sink]]\nurl = '{}'\n", database.url()));
    assert_says(&shop.fails(&["archive"]), &["the sink", "has events up to 0"]);
    let server = shop.serve();
    wait_until("the sink has the orders", || {
        let rows = database.connect().query("SELECT id FROM doorbuster_orders", &[]);
        rows.is_ok_and(|rows| rows.len() == 2)
    });
    assert!(server.terminate().success());
    shop.succeeds(&["archive", "--sale", "drop"]);
    database.kill();
    assert_says(&shop.fails(&["archive"]), &["cannot tell what is delivered"]);
}

#[test]
fn a_spoilt_archive_is_an_error_and_a_missing_one_a_warning() {
    let (shop, _) = one_finished_sale();
    shop.succeeds(&["archive"]);
    let path = files_in(&shop.path().join("data/archive")).remove(0);
    let (whole, name) = (fs::read(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
    let mut flipped = whole.clone();
    flipped[100] ^= 1;
    for spoilt in [&flipped, &whole[..44], &whole[..whole.len() / 2]] {
        fs::write(&path, spoilt).unwrap();
        assert_says(&shop.fails(&["audit"]), &[name, "backup"]);
    }
    fs::remove_file(&path).unwrap();
    let export = shop.run(&["export", "--format", "jsonl"]);
    assert_says(&String::from_utf8_lossy(&export.stderr), &["leaving out an archived sale", name]);
    assert_eq!(shop.export().len(), 1);
}
