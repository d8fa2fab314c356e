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

#[test]
fn a_certificate_that_no_ca_cert_could_make_good_gets_its_own_advice() {
    let mut marked_as_authority = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    let mut expired = marked_as_authority.clone();
    marked_as_authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    for (params, advice) in [(marked_as_authority, "CA:FALSE"), (expired, "renew the")] {
        let tls = "admin.tls = { cert = 'both.pem', key = 'both.pem' }";
        let shop = Shop::new(&format!("{tls}\n{}", sale(1, "")));
        let key = rcgen::KeyPair::generate().unwrap();
        let both = params.self_signed(&key).unwrap().pem() + &key.serialize_pem();
        std::fs::write(shop.path().join("both.pem"), both).unwrap();
        let server = shop.serve();
        let url = format!("https://{}", server.admin);
        let error = shop.fails(&["status", "--ca-cert", "both.pem", "--url", &url]);
        assert!(error.contains(advice), "{error}");
    }
}
