//! Against the TLS listener of `doorbuster serve`.

use serde_json::json;

use super::run;
use super::server::Server;
use crate::certificates::tls_shop;
use crate::common::GUARDS;

const TRUST: &str = "--ca-cert server-ca.pem --timeout 30s";

#[test]
fn a_crowd_of_browsers_buys_exactly_the_stock() {
    let shop = tls_shop("", "", 500);
    let mut server = Server::start(&shop);
    let url = server.tls_url();
    // A pipeline this deep fills many records in each direction.
    let load = "--requests 3000 -c 4 -t 2 --pipeline 300 --headers browser --token-bytes 600";
    let report = run(&shop, &url, &format!("{TRUST} {load} --html out.html"), 0);
    assert_eq!(["created", "sold_out"].map(|name| &report["outcomes"][name]["count"]), [500, 2500]);
    assert_eq!(report["url"], url);
    assert_eq!(report["handshakes"], json!({"full": 4, "resumed": 0}));
    let html = std::fs::read_to_string(shop.folder.path().join("out.html")).unwrap();
    assert!(html.contains("TLS handshakes: 4 full, 0 resumed"));
}

#[test]
fn only_the_first_connections_make_full_handshakes_unless_all_are_told_to() {
    let shop = tls_shop("", "", 5000);
    shop.edit_config("[[sale.item]]", &format!("{GUARDS}[[sale.item]]"));
    let mut server = Server::start(&shop);
    let url = server.tls_url();
    let handshakes = |args: &str| {
        let args = format!("{TRUST} --new-connections --requests 600 {args}");
        let report = run(&shop, &url, &args, 0);
        assert_eq!(report["outcomes"]["created"]["count"], 600);
        report["handshakes"].clone()
    };
    assert_eq!(handshakes("-c 256"), json!({"full": 256, "resumed": 344}));
    assert_eq!(handshakes("-c 8 --handshake full"), json!({"full": 600, "resumed": 0}));
}

#[test]
fn a_server_that_wants_a_client_certificate_takes_only_its_own() {
    let shop = tls_shop("", "client_ca = \"cdn-ca.pem\"", 100);
    let mut server = Server::start(&shop);
    let url = server.tls_url();
    let present = |name: &str| format!("--client-cert {name}.pem --client-key {name}-key.pem");
    let refusal = |args: &str| shop.refusal(&format!("run --sale drop --url {url} {TRUST} {args}"));
    for args in ["", "--no-preflight"] {
        let message = refusal(args);
        assert!(message.contains("pass --client-cert and --client-key"), "{message}");
    }
    let message = refusal(&present("stranger"));
    assert!(message.contains("a --client-cert that the server trusts"), "{message}");
    let message = refusal("--client-cert cdn.pem --client-key stranger-key.pem");
    assert!(message.contains("cannot use --client-key with --client-cert"), "{message}");

    let args = format!("{TRUST} {} --new-connections --requests 20 -c 1", present("cdn"));
    let report = run(&shop, &url, &args, 0);
    assert_eq!(report["outcomes"]["created"]["count"], 20);
    assert_eq!(report["handshakes"], json!({"full": 1, "resumed": 19}));
}

#[test]
fn a_wrong_scheme_name_or_ca_is_one_error_with_its_remedy() {
    let shop = tls_shop("", "", 1);
    let mut server = Server::start(&shop);
    let url = server.tls_url();
    for (args, remedy) in [
        (url.clone(), "a CA in --ca-cert"),
        (format!("{url} --ca-cert stranger-ca.pem"), "a CA in --ca-cert"),
        (format!("{url} --ca-cert missing.pem"), "cannot read --ca-cert missing.pem"),
        (format!("{url} --ca-cert server-key.pem"), "has no PEM certificate"),
        (format!("{} {TRUST}", url.replace("127.0.0.1", "localhost")), "names in --url"),
        (url.replace("https", "http"), "use https:// in --url"),
        (server.url.replace("http", "https"), "use http:// in --url"),
    ] {
        let message = shop.refusal(&format!("run --sale drop --url {args}"));
        assert!(message.contains(remedy) && message.lines().count() == 1, "{args}: {message}");
    }
}
