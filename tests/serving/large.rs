//! Replies that grow with the sales, and clients that ask for too much.

use std::io::Read;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    ADMIN_TOKEN, Client, Server, Shop, request_text, sale, signal, token, wait_until,
};
use crate::{TIME, open_shop, purchase_head};

fn add_sales(server: &Server, sales: usize, title_bytes: usize) {
    let item = |n| json!({ "sku": format!("s{n}"), "stock": 5, "title": "t".repeat(title_bytes) });
    let terms = json!({
        "starts_at": "2020-01-01T00:00:00Z", "ends_at": "2100-01-01T00:00:00Z",
        "items": (0..1000).map(item).collect::<Value>(),
    });
    for n in 0..sales {
        server.as_admin("PUT", &format!("/v1/sales/big{n}"), &terms.to_string()).expect(201);
    }
}

fn resident_mib(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[test]
fn a_long_list_comes_in_chunks_and_keeps_its_place_in_a_pipeline() {
    let (_shop, server) = open_shop("");
    assert!(server.get("/v1/sales").header("content-length").is_some());
    add_sales(&server, 6, 10);
    let mut client = server.connect();
    let list = |method| request_text(method, "/v1/sales", &[], "");
    client.write([TIME, &list("GET"), &list("HEAD"), &purchase_head("ann"), "\r\n"].concat());
    client.read().expect(200);
    let reply = client.read();
    assert_eq!(reply.header("transfer-encoding"), Some("chunked"));
    assert_eq!(reply.header("cache-control"), Some("public, max-age=1"));
    assert_eq!(reply.expect(200)["sales"][6], server.get("/v1/sales/big5").expect(200));
    assert_eq!(client.try_read_head().unwrap().status, 200);
    client.read().expect(201);

    let listed = server.as_admin("GET", "/v1/sales", "").expect(200);
    assert_eq!(listed["sales"][0]["items"][0]["held"], 1);
    assert_eq!(server.metric("stock_units{sale=\"big"), 30_000.0);
}

#[test]
fn over_http_1_0_the_end_of_the_connection_ends_a_long_list() {
    let (_shop, server) = open_shop("");
    add_sales(&server, 6, 10);
    let (mut client, mut text) = (server.connect(), String::new());
    client.write("GET /v1/sales HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    client.stream().read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    assert!(head.contains("Connection: close") && !head.contains("chunked"), "{head}");
    assert_eq!(serde_json::from_str::<Value>(body).unwrap()["sales"][6]["id"], "big5");
}

#[test]
fn a_steady_reader_may_take_longer_than_the_request_timeout_over_a_long_list() {
    let (_shop, server) = open_shop("request_timeout = '1s'");
    add_sales(&server, 12, 900);
    let (client, mut text) = (&mut server.connect(), Vec::new());
    client.write(request_text("GET", "/v1/sales", &[("Connection", "close")], ""));
    while client.stream().take(64 << 10).read_to_end(&mut text).unwrap() > 0 {
        // Being slow is this client's part.
        std::thread::sleep(Duration::from_millis(15));
    }
    assert!(text.ends_with(b"\r\n0\r\n\r\n"), "cut off after {} bytes", text.len());
}

#[test]
fn a_long_list_that_has_begun_is_finished_before_the_server_stops() {
    let (_shop, mut server) = open_shop("");
    add_sales(&server, 12, 900);
    let mut client = server.connect();
    client.write(request_text("GET", "/v1/sales", &[], ""));
    client.stream().peek(&mut [0]).unwrap();
    signal(server.pid(), "TERM");
    wait_until("it stops accepting", || Client::try_connect(server.public).is_err());
    assert_eq!(client.read().expect(200)["sales"][12]["id"], "big11");
    assert!(client.is_closed() && server.wait().success());
}

#[test]
fn a_shopper_with_many_orders_sees_them_all_and_is_counted_once() {
    let limit = "[[rate_limit]]\nby = 'user'\nrequests = 1\nper = '1h'\nroutes = ['lookup']\n";
    let shop = Shop::new(&format!("{limit}{}", sale(999, "per_user = 999")));
    let (server, bearer) = (shop.serve(), format!("Bearer {}", token("ann")));
    let mut client = server.connect();
    let buy = |n: usize| {
        let headers = [("Authorization", &*bearer), ("Idempotency-Key", &n.to_string())];
        request_text("POST", "/v1/sales/drop/orders", &headers, "")
    };
    client.write((0..400).map(buy).collect::<String>());
    let made: Vec<_> = (0..400).map(|_| client.read().expect(201)).collect();
    let look_up = || server.as_shopper("ann", "GET", "/v1/sales/drop/orders", "");
    assert_eq!(look_up().expect(200)["orders"], json!(made));
    look_up().expect_error(429, "rate_limited");
    let for_admin = server.as_admin("GET", "/v1/sales/drop/orders?user=ann", "").expect(200);
    assert_eq!(for_admin["orders"][399]["id"], made[399]["id"]);
    client.write(buy(7));
    assert_eq!(client.read().expect(200), made[7]);
}

#[test]
fn clients_that_never_read_hold_bounded_memory_and_keep_nobody_waiting() {
    let (_shop, server) = open_shop("");
    add_sales(&server, 4, 900);
    let (before, bearer) = (resident_mib(&server), format!("Bearer {ADMIN_TOKEN}"));
    let ask = |(address, path)| {
        let mut client = Client::connect(address);
        client.write(request_text("GET", path, &[("Authorization", &bearer)], "").repeat(20));
        client
    };
    let paths = [(server.public, "/v1/sales/big0"); 400].into_iter();
    let paths = paths.chain([(server.admin, "/metrics"), (server.public, "/v1/sales")].repeat(5));
    let mut clients: Vec<_> = paths.map(ask).collect();
    clients.iter_mut().for_each(|client| _ = client.try_read_head());
    server.pay(&server.buy("ann").id(), "p").expect(200);
    let grown = resident_mib(&server) - before;
    assert!(grown < 250, "{grown} MiB");
}

#[test]
fn max_connections_is_shared_by_the_workers_and_freed_places_go_round() {
    let (_shop, server) =
        open_shop("workers = 8\nmax_connections = 40\nrequest_timeout = '1h'\nidle_timeout = '1h'");
    let ask = |_| {
        let mut client = server.connect();
        client.write(TIME);
        client
    };
    let mut first: Vec<_> = (0..40).map(ask).collect();
    first.iter_mut().for_each(|client| _ = client.read().expect(200));
    let mut later: Vec<_> = (0..30).map(ask).collect();
    wait_until("it is full", || server.metric("connections{") == 40.0);
    first.truncate(10);
    later.iter_mut().for_each(|client| _ = client.read().expect(200));
    wait_until("it is full again", || server.metric("connections{") == 40.0);
}
