//! A shop's own page, on another origin than the API.

use serde_json::json;

use crate::chromium::PLAIN_HOST;
use crate::support::{Shop, sale, token};
use crate::tab::Tab;

#[test]
#[ignore = "needs Chromium"]
fn a_page_buys_however_its_origin_is_spelled_and_whatever_headers_it_adds() {
    let site = Shop::new("page_dir = '.'");
    std::fs::write(site.path().join("index.html"), "<title>Shop</title>").unwrap();
    let site = site.serve();
    let port = site.public.port();
    let origins = format!("['HTTP://{PLAIN_HOST}:{port}/', 'http://Bücher.test:{port}']");
    let shop = Shop::new(&format!("cors_origins = {origins}\n{}", sale(5, "")));
    let (server, mut tab) = (shop.serve(), Tab::new());
    for (host, outcome) in
        [(PLAIN_HOST, json!(201)), ("bücher.test", json!(201)), ("other.test", json!("TypeError"))]
    {
        tab.go(&format!("http://{host}:{port}/"));
        tab.wait_for(&format!("location.host == new URL('http://{host}:{port}').host"), true);
        let headers = json!({
            "Authorization": format!("Bearer {}", token(host)), "Content-Type": "application/json",
            "X-Requested-With": "XMLHttpRequest", "sentry-trace": "1", "Cache-Control": "no-cache",
        });
        let request = json!({ "method": "POST", "headers": headers, "body": "{}" });
        let url = format!("http://{}/v1/sales/drop/orders", server.public);
        let script = format!("fetch('{url}', {request}).then(r => r.status, error => error.name)");
        assert_eq!(tab.eval(&script), outcome, "{host}");
    }
}
