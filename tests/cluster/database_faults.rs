//! What a node does when it cannot be sure of the database.

use crate::nodes::{Node, put_leader_first, replicated_pair, start_together, surely};
use crate::support::{Postgres, Shop, free_port, sale, wait_until};

fn has_event_for(node: &Node, user: &str) -> bool {
    node.events().iter().any(|event| event["order"]["user"] == user)
}

#[test]
fn a_node_that_cannot_reach_its_database_does_not_start() {
    let url = format!("postgres://shop:hunter2@127.0.0.1:{}/sales", free_port());
    let shop = Shop::new(&format!("journal.url = '{url}'\n{}", sale(1, "")));
    let error = shop.fails(&["serve"]);
    assert!(error.contains("cannot use postgres://127.0.0.1:"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
    assert!(!shop.path().join("data").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_is_sold_or_refused_from_memory_while_the_database_is_down() {
    let mut database = Postgres::start();
    let nodes = start_together(2, &[&database], &sale(1, ""));
    let order = surely(|| nodes[1].server.buy("ann")).id();
    database.kill();
    for node in &nodes {
        wait_until("the node knows", || node.role() == "none");
        let refusal = node.server.buy("bob");
        refusal.expect_error(503, "unavailable");
        assert_eq!(refusal.header("retry-after"), Some("1"));
    }
    database.restart();
    assert_eq!(surely(|| nodes[1].server.buy("ann")).id(), order);
    surely(|| nodes[1].server.buy("bob")).expect_error(409, "sold_out");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_append_whose_reply_is_lost_is_settled_by_reading_it_back() {
    let database = Postgres::start();
    let node = Node::start(&[&database], &sale(2, ""));
    surely(|| node.server.buy("ann")).expect(201);
    node.cables[0].lose_next_appends_reply();
    let order = surely(|| node.server.buy("bob")).id();
    let log = node.server.log();
    assert!(log.contains("in doubt") && !log.contains("stepping down"), "{log}");
    let orders = node.shop.export();
    assert_eq!((orders.len(), &orders[1]["id"]), (2, &order.into()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frame_that_the_standby_lacks_is_never_acknowledged_and_is_forgotten_at_failover() {
    let (mut primary, mut standby) = replicated_pair();
    let mut nodes = start_together(2, &[&primary, &standby], &sale(5, ""));
    surely(|| nodes[0].server.buy("ann")).expect(201);
    wait_until("the follower hears that it is confirmed", || has_event_for(&nodes[1], "ann"));

    // A lock keeps the frame back until the standby is gone, so that it is sure to miss it.
    let (mut blocker, mut operator) = (primary.connect(), primary.connect());
    let blocked =
        "SELECT FROM pg_locks WHERE NOT granted AND relation = 'doorbuster_frames'::regclass";
    let reply = std::thread::scope(|scope| {
        blocker.batch_execute("BEGIN; LOCK doorbuster_frames IN SHARE MODE").unwrap();
        let buying = scope.spawn(|| nodes[0].server.buy("bob"));
        wait_until("the append waits", || !operator.query(blocked, &[]).unwrap().is_empty());
        standby.kill();
        drop(blocker);
        let cancel =
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        wait_until("the purchase is answered", || {
            operator.query(cancel, &[]).unwrap();
            buying.is_finished()
        });
        buying.join().unwrap()
    });
    reply.expect_error(503, "unavailable");
    assert_eq!(nodes[0].shop.export().len(), 2, "the primary shows the unreplicated order");
    for node in &nodes {
        assert!(has_event_for(node, "ann") && !has_event_for(node, "bob"));
    }

    // The old leader would write the frame again. Only the follower, which has replayed it, is left.
    drop(nodes.remove(0));
    primary.kill();
    standby.restart();
    standby.run("pg_ctl", &["promote", "-D", "data"]);
    put_leader_first(&mut nodes);
    assert!(nodes[0].server.log().contains("rebuilding"));
    assert_eq!(nodes[0].server.counts(), [4, 1, 0]);
    surely(|| nodes[0].server.buy("bob")).expect(201);
    nodes[0].shop.succeeds(&["audit"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_damaged_frame_or_a_newer_format_is_refused() {
    let database = Postgres::start();
    let Node { shop, server, cables: _cables } = Node::start(&[&database], &sale(2, ""));
    surely(|| server.buy("ann")).expect(201);
    assert!(server.terminate().success());
    let mut operator = database.connect();
    operator.batch_execute("DELETE FROM doorbuster_frames WHERE first_seq = 2").unwrap();
    for command in ["serve", "audit"] {
        let error = shop.fails(&[command]);
        assert!(error.contains("after event 1") && error.contains("damaged"), "{error}");
    }
    operator.batch_execute("UPDATE doorbuster_cluster SET format = 99").unwrap();
    assert!(shop.fails(&["serve"]).contains("format version 99"));
}
