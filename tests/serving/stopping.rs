//! SIGTERM and SIGINT.

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Client, Shop, sale, signal, wait_until};
use crate::{open_shop, to_orders};

#[test]
fn a_signal_closes_idle_connections_and_exits_0() {
    for name in ["TERM", "INT"] {
        let (_shop, mut server) = open_shop("");
        let mut idle = server.connect();
        idle.request("GET", "/healthz", &[], "").expect(200);
        signal(server.pid(), name);
        assert!(idle.is_closed());
        assert!(server.wait().success(), "{}", server.log());
    }
}

#[test]
fn half_a_request_does_not_keep_a_stopping_server() {
    /// The least that a wait for either client would take.
    const LINGER: Duration = Duration::from_secs(5);
    let (shop, server) = open_shop("");
    let (mut dawdler, mut buyer) = (server.connect(), server.connect());
    let half = "POST /v1/sales/drop/orders HTTP/1.1\r\nHost:";
    dawdler.write(half);
    buyer.write(to_orders("POST", "ann", "") + half);
    wait_until("the unit is taken", || server.counts()[1] == 1);
    let asked = Instant::now();
    assert!(server.terminate().success());
    assert!(asked.elapsed() < LINGER);
    let order = buyer.read().expect(201);
    assert_eq!(shop.serve().buy("ann").expect(200), order);
}

#[test]
fn every_order_made_before_a_sigterm_gets_its_reply() {
    let (shop, mut server) = open_shop("");
    let buy_until_closed = |lane: usize, mut client: Client| {
        let mut orders = Vec::new();
        for batch in 0.. {
            let purchase = |number| to_orders("POST", &format!("{lane}-{batch}-{number}"), "");
            // A batch that comes too late is refused, and the replies still owed are read below.
            let _ = client.stream().write_all((0..20).map(purchase).collect::<String>().as_bytes());
            for _ in 0..20 {
                let Ok(reply) = client.try_read() else { return orders };
                orders.push(reply.expect(201));
            }
        }
        orders
    };
    let clients = (0..4).map(|lane| (lane, server.connect()));
    let lanes: Vec<_> = clients
        .map(|(lane, client)| std::thread::spawn(move || buy_until_closed(lane, client)))
        .collect();
    wait_until("the sale is under way", || server.counts()[1] > 300);
    signal(server.pid(), "TERM");
    let mut answered: Vec<Value> = lanes.into_iter().flat_map(|l| l.join().unwrap()).collect();
    assert!(server.wait().success(), "{}", server.log());
    answered.sort_by_key(|order| order["id"].to_string());
    assert_eq!(answered, shop.export());
}

#[test]
#[ignore = "needs strace"]
fn a_sigterm_during_a_slow_sync_stops_accepting_and_still_sends_the_reply() {
    let shop = Shop::new(&sale(1, ""));
    let mut server = shop.serve_with(shop.traced_serve("delay_exit=500ms"));
    let mut client = server.connect();
    client.write(to_orders("POST", "ann", ""));
    wait_until("the unit is taken", || server.counts() == [0, 1, 0]);
    signal(server.pid(), "TERM");
    wait_until("the listener closes", || Client::try_connect(server.public).is_err());
    let order = client.read().expect(201);
    assert!(client.is_closed());
    drop(client);
    assert!(server.wait().success(), "{}", server.log());
    assert_eq!(shop.export(), [order]);
}
