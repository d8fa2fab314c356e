//! A cluster's webhooks: one sender, and a cursor that outlives it.

use crate::nodes::{put_leader_first, start_together, surely};
use crate::support::{Postgres, Shop, WebServer, sale, wait_until};

const ORDERS_ONLY: &str = "events = ['order_created']";

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_leader_sends_and_its_successor_goes_on_from_its_cursor() {
    let (database, endpoint) = (Postgres::start(), WebServer::start(None));
    let mut nodes =
        start_together(3, &[&database], &(sale(9, "") + &endpoint.webhook(ORDERS_ONLY)));
    for (node, user) in nodes.iter().zip(["ann", "bo", "cy"]) {
        surely(|| node.server.buy(user)).id();
    }
    // A follower knows only what the leader has stored.
    wait_until("every node shows them delivered", || {
        nodes.iter().all(|node| {
            node.events().iter().any(|event| event["order"]["user"] == "cy")
                && node.server.metric("webhook_lag_events") == 0.0
        })
    });
    assert_eq!(endpoint.shoppers(), ["ann", "bo", "cy"]);

    endpoint.answer("503");
    surely(|| nodes[0].server.buy("di")).id();
    wait_until("the leader is refused", || endpoint.calls().len() > 3);
    // It lives on, with an event in hand, and must not send it again.
    let deposed = nodes.remove(0);
    deposed.set_cut(true);
    put_leader_first(&mut nodes);
    surely(|| nodes[1].server.buy("ed")).id();
    endpoint.answer("204");
    nodes[0].server.await_webhooks();
    deposed.set_cut(false);
    wait_until("the old leader follows", || deposed.role() == "follower");
    deposed.server.await_webhooks();
    surely(|| deposed.server.buy("flo")).id();
    nodes[0].server.await_webhooks();

    let mut calls = endpoint.calls();
    calls.dedup_by(|one, next| one.headers["webhook-id"] == next.headers["webhook-id"]);
    let mut shoppers = endpoint.shoppers();
    shoppers.dedup_by(|one, next| one == "di" && next == "di");
    assert_eq!((calls.len(), shoppers.join(" ")), (6, "ann bo cy di ed flo".into()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_cursor_moves_with_its_journal_to_the_database() {
    let (database, endpoint) = (Postgres::start(), WebServer::start(None));
    let config = sale(9, "") + &endpoint.webhook(ORDERS_ONLY);
    let shop = Shop::new(&config);
    let server = shop.serve();
    server.buy("ann").expect(201);
    server.await_webhooks();
    endpoint.answer("500");
    server.buy("bo").expect(201);
    assert!(server.terminate().success());

    shop.configure(&format!("journal.url = '{}'\n{config}", database.url()));
    shop.succeeds(&["move-journal"]);
    let earlier = endpoint.calls().len();
    endpoint.answer("204");
    shop.serve().await_webhooks();
    assert_eq!(endpoint.shoppers()[earlier..], ["bo"]);
}
