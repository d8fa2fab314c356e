//! The admin listener and its commands over TLS.

use crate::support::{Authority, Client, Shop, free_port, sale};

#[test]
fn the_commands_speak_tls_and_say_what_is_wrong_when_they_cannot() {
    let (port, authority) = (free_port(), Authority::new());
    let tls = "admin.tls = { cert = 'cert.pem', key = 'key.pem' }";
    let shop = Shop::new(&format!("admin.listen = '127.0.0.1:{port}'\n{tls}\n{}", sale(1, "")));
    authority.install(shop.path());
    let server = shop.serve();
    shop.succeeds(&["pause", "--ca-cert", "ca.pem"]);
    server.buy("ann").expect_error(409, "paused");
    shop.succeeds(&[
        "resume",
        "--ca-cert",
        "ca.pem",
        "--url",
        &format!("https://127.0.0.1:{port}"),
    ]);
    server.buy("ann").expect(201);

    let trusting = |url: String| shop.fails(&["status", "--ca-cert", "ca.pem", "--url", &url]);
    for (error, advice) in [
        (shop.fails(&["status"]), "as --ca-cert"),
        (shop.fails(&["status", "--ca-cert", "none.pem"]), "cannot read none.pem"),
        (trusting(format!("https://localhost:{port}")), "a name that the certificate has"),
        (trusting(format!("http://127.0.0.1:{port}")), "use https://"),
        (trusting(format!("https://{}", server.public)), "use http://"),
    ] {
        assert!(error.contains(advice), "{error}");
    }
    let mut client = Client::connect(server.admin).secured(authority.client());
    assert_eq!(client.request("GET", "/", &[], "").status, 200);
    client.request("GET", "/v1/sales", &[], "").expect(401);
}
