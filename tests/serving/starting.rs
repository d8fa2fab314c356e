//! Two servers must never sell one stock.

use crate::open_shop;
use crate::support::{Shop, sale};

#[test]
fn a_second_server_on_the_same_port_refuses_to_start() {
    let (_shop, server) = open_shop("");
    for (key, address) in [("listen", server.public), ("admin.listen", server.admin)] {
        let second = Shop::new(&format!("{key} = '{address}'\n{}", sale(1, "")));
        let error = second.fails(&["serve"]);
        assert!(error.contains(&format!("{address} is already in use")), "{error}");
    }
    server.buy("ann").expect(201);
}

#[test]
fn a_second_server_on_the_same_data_directory_refuses_to_start() {
    let (shop, server) = open_shop("");
    let error = shop.fails(&["serve"]);
    assert!(error.contains("data is in use by another doorbuster"), "{error}");
    server.buy("ann").expect(201);
}

#[test]
fn a_killed_server_leaves_its_port_and_its_directory_free() {
    let (shop, server) = open_shop("");
    let (address, mut client) = (server.public, server.connect());
    client.request("GET", "/healthz", &[], "").expect(200);
    drop(server);
    shop.configure(&format!("listen = '{address}'"));
    shop.serve().buy("ann").expect(201);
}
