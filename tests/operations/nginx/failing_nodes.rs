//! One node of several fails, and the sale page must hear something before it gives up.

use std::net::TcpListener;
use std::time::Duration;

use super::ORDERS;
use super::proxy::Nginx;
use crate::support::{Client, Response, Shop, sale, shipped, signal, token};

/// Fails if the reply takes longer than the page waits.
fn as_the_page(nginx: &Nginx, user: &str, method: &str, path: &str) -> Response {
    let script = std::fs::read_to_string(shipped("static/shared/http.js")).unwrap();
    let timeout = script.lines().find_map(|line| line.strip_prefix("const TIMEOUT_MS = "));
    let timeout_ms = timeout.unwrap().replace(['_', ';'], "").parse().unwrap();
    let mut client = Client::connect(nginx.address);
    client.stream().set_read_timeout(Some(Duration::from_millis(timeout_ms))).unwrap();
    client.request(method, path, &[("Authorization", &format!("Bearer {}", token(user)))], "")
}

/// The kernel takes its connections, and nothing answers them.
fn silent_node() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

#[test]
#[ignore = "needs nginx"]
fn the_node_after_a_frozen_one_answers_before_the_page_gives_up() {
    let shops = [(); 2].map(|()| Shop::new(&sale(5, "")));
    let [frozen, well] = shops.each_ref().map(Shop::serve);
    let cancel = format!("/v1/orders/{}/cancel", well.buy("ann").id());
    signal(frozen.pid(), "STOP");
    let nodes = [frozen.public, well.public];
    std::thread::scope(|scope| {
        for (user, method, path, status) in [
            ("bo", "POST", ORDERS, 201),
            ("ann", "POST", &cancel, 200),
            ("cy", "GET", ORDERS, 200),
            ("cy", "GET", "/v1/sales/drop", 200),
        ] {
            // A new nginx starts with the first node.
            let nginx = Nginx::before(&nodes);
            scope.spawn(move || as_the_page(&nginx, user, method, path).expect(status));
        }
    });
    assert_eq!(well.counts(), [4, 1, 0]);
}

#[test]
#[ignore = "needs nginx"]
fn a_silent_node_is_left_out() {
    let (shop, silent) = (Shop::new(&sale(5, "")), silent_node());
    let server = shop.serve();
    let nginx = Nginx::before(&[silent.local_addr().unwrap(), server.public]);
    std::thread::scope(|scope| {
        for _ in 0..60 {
            scope.spawn(|| as_the_page(&nginx, "ann", "GET", ORDERS).expect(200));
        }
    });
    silent.set_nonblocking(true).unwrap();
    let new_connections = || silent.incoming().map_while(Result::ok).count();
    assert!(new_connections() >= 20);
    for _ in 0..20 {
        as_the_page(&nginx, "ann", "GET", ORDERS).expect(200);
    }
    assert!(new_connections() < 5, "it still gets its half");
}

#[test]
#[ignore = "needs nginx"]
fn the_page_hears_a_503_in_time_when_every_node_is_silent() {
    let nodes = [(); 3].map(|()| silent_node());
    let nginx = Nginx::before(&nodes.each_ref().map(|node| node.local_addr().unwrap()));
    as_the_page(&nginx, "ann", "POST", ORDERS).expect_error(503, "unavailable");
}

#[test]
#[ignore = "needs nginx"]
fn a_503_is_passed_on_and_takes_no_node_out() {
    let shops = [(); 2].map(|()| Shop::new(&sale(5, "")));
    let servers = shops.each_ref().map(Shop::serve);
    for server in &servers {
        server.as_admin("PUT", "/v1/switches/lookups", r#"{"on": false}"#).expect(200);
    }
    let nginx = Nginx::before(&servers.each_ref().map(|server| server.public));
    for _ in 0..20 {
        let refusal = as_the_page(&nginx, "ann", "GET", ORDERS);
        assert!(refusal.status == 503 && refusal.text().contains("switched"), "{}", refusal.text());
    }
    assert_eq!(servers.iter().map(|server| server.metric("requests_total")).sum::<f64>(), 20.0);
    as_the_page(&nginx, "ann", "POST", ORDERS).expect(201);
}
