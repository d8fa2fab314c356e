//! Reloads, admin keys and the file's sales in a cluster.

use serde_json::json;

use crate::nodes::{Node, start_together, surely};
use crate::support::{IssuerKey, Postgres, admin_key, sale, wait_until};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reload_is_for_the_node_that_gets_it_and_only_creates_sales() {
    let database = Postgres::start();
    let nodes = start_together(2, &[&database], &sale(9, "per_user = 1"));
    for (index, id) in [(1, "from-follower"), (0, "from-leader")] {
        let Node { shop, server, .. } = &nodes[index];
        let new = sale(9, "").replace("drop", id);
        shop.edit_config("per_user = 1", "per_user = 2");
        shop.edit_config("[[sale]]", &format!("{new}[[sale]]"));
        assert_eq!(nodes[0].server.metric("reloads_total"), 0.0);
        let reply = server.reload().expect(200);
        assert_eq!(reply["changed"], json!(["sale"]));
        assert!(reply["warnings"][0].to_string().contains("drop keeps its terms"), "{reply}");
        surely(|| nodes[1 - index].server.get(&format!("/v1/sales/{id}"))).expect(200);
        assert_eq!(surely(|| server.get("/v1/sales/drop")).expect(200)["per_user"], 1);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_key_keeps_its_scopes_and_its_name_through_a_follower() {
    let database = Postgres::start();
    let nodes = start_together(2, &[&database], &(admin_key("till", &["payments"]) + &sale(9, "")));
    let follower = &nodes[1].server;
    let pay = format!("/v1/orders/{}/pay", surely(|| follower.buy("ann")).id());
    let call = |path, body| surely(|| follower.as_key("till-token", "POST", path, body));
    call(&pay, r#"{"payment_id": "p"}"#).expect(200);
    call("/v1/sales/drop/close", "").expect_error(403, "forbidden");
    call("/v1/reload", "").expect_error(403, "forbidden");
    // A body that looks like a request stays a body on the link.
    call(&pay, "POST /v1/sales/drop/close HTTP/1.1\r\nHost: leader\r\n\r\n").expect(400);
    surely(|| follower.buy("bob")).expect(201);
    wait_until("the follower has the payment", || {
        nodes[1].events().iter().any(|it| it["type"] == "payment_received" && it["by"] == "till")
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lone_leader_creates_more_sales_than_its_queue_holds() {
    let database = Postgres::start();
    let title = format!("title = '{}'", "x".repeat(2000));
    let sales: String = (0..30).map(|n| sale(1, &title).replace("drop", &n.to_string())).collect();
    let node = Node::start(&[&database], &format!("journal.queue_bytes = 1024\n{sales}"));
    wait_until("every sale is there", || {
        let list = surely(|| node.server.as_admin("GET", "/v1/sales", "")).expect(200);
        list["sales"].as_array().unwrap().len() == 30
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_follower_exchanges_tokens_itself_even_without_its_database() {
    let (database, key) = (Postgres::start(), IssuerKey::eddsa("k"));
    let nodes = start_together(2, &[&database], &sale(9, ""));
    nodes[1].shop.trust(&[&key]);
    nodes[1].server.reload().expect(200);
    nodes[1].set_cut(true);
    wait_until("the follower cannot sell", || nodes[1].role() == "none");
    let reply = nodes[1].server.connect().exchange(&key.token(json!({}))).expect(200);
    let bearer = [("Authorization", &*format!("Bearer {}", reply["token"].as_str().unwrap()))];
    surely(|| nodes[0].server.connect().request("POST", "/v1/sales/drop/orders", &bearer, ""))
        .expect(201);
}
