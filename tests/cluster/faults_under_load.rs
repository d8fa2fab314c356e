//! Every kind of failure in one sale. With `--nocapture` it prints how long each stopped the selling.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use serde_json::json;

use crate::crowd::Crowd;
use crate::nodes::{Node, put_leader_first, replicated_pair, start_together, surely};
use crate::support::{sale, signal, wait_until};

/// More than the crowd can buy while the faults last. What is left is withdrawn afterwards.
const STOCK: u64 = 200_000;
/// As a balancer's timeout, so that a frozen node does not swallow the crowd.
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);

fn addresses(nodes: &[Node]) -> Vec<SocketAddr> {
    nodes.iter().map(|node| node.server.public).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_failure_loses_an_order_or_oversells() {
    let (mut primary, standby) = replicated_pair();
    let config = sale(STOCK, "");
    let mut nodes = start_together(3, &[&primary, &standby], &config);
    assert!(!nodes[0].server.log().contains("a failover can lose"));
    let crowd = Crowd::arrive(addresses(&nodes), REPLY_TIMEOUT);
    crowd.wait_for_sales();
    let resumed_after = |fault: &str| println!("{fault}: {:.2?}", crowd.wait_for_sales());

    drop(nodes.remove(0));
    resumed_after("the leader is killed");
    nodes.push(Node::start(&[&primary, &standby], &config));
    crowd.balance_over(addresses(&nodes));
    put_leader_first(&mut nodes);

    signal(nodes[0].server.pid(), "STOP");
    resumed_after("the leader is frozen");
    signal(nodes[0].server.pid(), "CONT");
    wait_until("the thawed leader follows", || nodes[0].role() == "follower");
    put_leader_first(&mut nodes);

    nodes[0].set_cut(true);
    resumed_after("the leader is cut off from the database");
    nodes[0].server.buy("at the cut-off node").expect_error(503, "unavailable");
    nodes[0].set_cut(false);
    wait_until("the cut-off leader follows", || nodes[0].role() == "follower");
    put_leader_first(&mut nodes);

    primary.kill();
    standby.run("pg_ctl", &["promote", "-D", "data"]);
    resumed_after("the primary is killed, counted from the standby's promotion");

    let admin = &nodes[1].server;
    surely(|| admin.as_admin("POST", "/v1/sales/drop/pause", "")).expect(200);
    let paused = surely(|| admin.as_admin("GET", "/v1/sales/drop", "")).expect(200);
    let stock = paused["items"][0]["held"].as_u64().unwrap() + 200;
    let withdrawal = json!({ "sku": "a", "delta": stock as i64 - STOCK as i64 }).to_string();
    let key = [("Idempotency-Key", "the rest")];
    surely(|| admin.as_admin_with("POST", "/v1/sales/drop/stock", &key, &withdrawal)).expect(200);
    surely(|| admin.as_admin("POST", "/v1/sales/drop/resume", "")).expect(200);
    wait_until("it sells out", || crowd.count(|told| told.detail == "sold_out") > 300);

    let (told, orders) = (crowd.leave(), nodes[0].shop.export());
    let owned: HashMap<&str, &str> = (orders.iter())
        .map(|order| (order["user"].as_str().unwrap(), order["id"].as_str().unwrap()))
        .collect();
    assert_eq!(orders.len() as u64, stock, "exactly the stock is sold");
    assert_eq!(owned.len(), orders.len(), "no shopper has two");
    for told in &told {
        let order = owned.get(&*told.user).copied();
        match (told.status, &*told.detail) {
            (200 | 201, id) => assert_eq!(order, Some(id), "{} lost an order", told.user),
            (409, "sold_out") => assert_eq!(order, None, "{} won, and was told not", told.user),
            (409, "limit_reached" | "paused") => {}
            other => panic!("{} was told {other:?}", told.user),
        }
    }
    let winners = told.iter().filter(|told| told.status < 300).count();
    assert_eq!(winners, orders.len(), "every order's shopper came to know of it");
    nodes[0].shop.succeeds(&["audit"]);
}
