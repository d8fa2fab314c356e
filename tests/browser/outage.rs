//! The sale page behind a real nginx with the shipped config, while the server dies.

#[path = "../operations/nginx/proxy.rs"]
#[allow(dead_code, reason = "the operations tests use the rest")]
mod proxy;

use std::os::unix::fs::PermissionsExt;

use crate::sale_page::only_order;
use crate::support::{Shop, sale, token};
use crate::tab::Tab;
use proxy::Nginx;

#[test]
#[ignore = "needs chromium and nginx"]
fn a_purchase_and_a_payment_outlive_the_servers_death_with_no_further_click() {
    let shop = Shop::new(&format!("listen = 'unix:http.sock'\n{}", sale(5, "per_user = 2")));
    // Under root, nginx's workers run as another user.
    std::fs::set_permissions(shop.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let server = shop.serve();
    let nginx = Nginx::before(&[format!("unix:{}", server.socket().display())]);
    let mut tab = Tab::at(&format!("http://{}/#token={}", nginx.address, token("alice")));
    tab.sees_outcome("open");

    drop(server);
    tab.sees("#status h2", "The shop is not answering");
    tab.click("#buy");
    tab.sees("#buy", "One moment…");
    let server = shop.serve();
    tab.sees_outcome("held");
    let order = only_order(&server, "alice");

    server.as_admin("POST", "/v1/sales/drop/close", "").expect(200);
    tab.sees("#phase", "ENDED");
    drop(server);
    let outage = "The shop is not answering. What you see may be out of date.";
    tab.sees("#connection", &format!("{outage} If you have paid, do not pay again."));
    tab.sees(".reference", &format!("Order {order}"));
    let server = shop.serve();
    server.pay(&order, "p1").expect(200);
    tab.sees_outcome("paid");
    assert!(!tab.is_usable("#connection"));
}
