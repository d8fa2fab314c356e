//! Selling, against the real binary.

#[path = "../support/mod.rs"]
mod support;

use support::{Shop, sale};

#[test]
fn a_drop_sells_its_stock_and_survives_a_kill() {
    let shop = Shop::new(&sale(2, ""));
    let server = shop.serve();
    let first = server.buy("ann").expect(201);
    assert_eq!(server.buy("ann").expect(200), first);
    let second = server.buy("bo").id();
    assert_eq!(server.buy("cy").expect_error(409, "sold_out")["may_return"], true);
    assert_eq!(server.pay(&second, "p1").expect(200)["state"], "paid");
    drop(server);

    let server = shop.serve();
    assert_eq!(server.counts(), [0, 1, 1]);
    assert_eq!(server.buy("ann").expect(200), first);
    assert_eq!(shop.export()[0], first);
    assert!(server.terminate().success());
}
