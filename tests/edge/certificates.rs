//! The files that TLS needs, as people really have them.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use rustls::HandshakeKind;
use rustls::version::{TLS12, TLS13};

use crate::support::{Authority, Shop, TLS, run, sale, wait_until};
use crate::{Edge, buy, try_buy};

fn shop_with(settings: &str) -> (Shop, Authority) {
    let (shop, authority) = (Shop::new(&format!("{settings}\n{}", sale(1, ""))), Authority::new());
    authority.install(shop.path());
    (shop, authority)
}

#[test]
fn check_and_serve_refuse_a_bad_file_by_its_name_and_cause() {
    let (shop, authority) = shop_with(&format!("{TLS}tls.client_ca = 'ca.pem'"));
    let (cert, key) = authority.issue(2100);
    let (pem, key_pem) = (cert.pem().into_bytes(), key.serialize_pem());
    let block = |kind: &str| format!("-----BEGIN {kind}-----\nAAAA\n-----END {kind}-----\n").into();
    for (file, contents, cause) in [
        ("cert.pem", None, "No such file"),
        ("key.pem", None, "No such file"),
        ("ca.pem", None, "No such file"),
        ("cert.pem", Some(Vec::new()), "holds no PEM certificate"),
        ("cert.pem", Some(cert.der().to_vec()), "holds no PEM certificate"),
        ("cert.pem", Some(pem[..pem.len() / 2].into()), "cut short"),
        ("cert.pem", Some(block("CERTIFICATE")), "is damaged"),
        ("ca.pem", Some(block("CERTIFICATE")), "is damaged"),
        ("key.pem", Some(key_pem.clone().into()), "is not the key of"),
        ("key.pem", Some(pem.clone()), "holds no PEM private key"),
        ("key.pem", Some(block("PRIVATE KEY")), "damaged or of an unknown kind"),
        ("key.pem", Some(block("ENCRYPTED PRIVATE KEY")), "has a passphrase"),
    ] {
        authority.install(shop.path());
        match contents {
            Some(contents) => fs::write(shop.path().join(file), contents).unwrap(),
            None => fs::remove_file(shop.path().join(file)).unwrap(),
        }
        for command in ["check", "serve"] {
            let error = shop.fails(&[command]);
            assert!(error.contains(file) && error.contains(cause), "{cause}: {error}");
        }
    }
    assert!(!shop.path().join("data").exists());
}

#[test]
fn check_prints_the_expiry_and_warns_once_it_has_passed() {
    let (shop, authority) = shop_with(TLS);
    let checked = shop.run(&["check"]);
    let printed = String::from_utf8_lossy(&checked.stdout);
    assert!(printed.contains("certificate of [tls]: expires 2100-01-01T00:00:00Z"), "{printed}");
    assert_eq!(checked.stderr, b"");

    // One file for both, as Notepad saves it.
    let (cert, key) = authority.issue(2020);
    let both = format!("\u{feff}{}{}", cert.pem(), key.serialize_pem()).replace('\n', "\r\n");
    for file in ["cert.pem", "key.pem"] {
        fs::write(shop.path().join(file), &both).unwrap();
    }
    let checked = shop.run(&["check"]);
    let warning = "the certificate of [tls] expired at 2020-01-01";
    assert!(checked.status.success() && String::from_utf8_lossy(&checked.stderr).contains(warning));
    assert!(shop.serve().log().contains(warning));
}

#[test]
fn paths_are_relative_to_the_config() {
    let (shop, _) = shop_with(&format!("{TLS}tls.client_ca = 'ca.pem'"));
    let config = shop.config_path().display().to_string();
    run(shop.command(&["check", "--config", &config]).current_dir("/"));
}

#[test]
fn settings_that_cannot_work_together_are_refused_by_their_key() {
    let link = "journal.tls = { listen = '127.0.0.1:0', cert = 'c', key = 'k', ca = 'a' }";
    for (settings, complaint) in [
        (&*format!("{TLS}tls.proxy_protocol = true"), "tls.proxy_protocol: would let nobody in"),
        (
            &(TLS.replace(":0", ":9") + "listen = '127.0.0.1:9'"),
            "tls.listen: is the same as listen",
        ),
        (&(TLS.replace(":0", ":9") + "listen = '0.0.0.0:9'"), "tls.listen: is the same as listen"),
        ("client_address_header = 'forwarded'", "Forwarded is not read"),
        (&TLS.replace("tls.key", "# "), "`key` is missing"),
        ("client_address_header = 'X-Real-IP:'", "client_address_header: write a header's name"),
        ("max_connections_per_address = 0", "max_connections_per_address: 0 is out of range"),
        ("listen = '/run/http.sock'", "like \"unix:/run/doorbuster/http.sock\""),
        ("listen = 'unix:s'\njournal.url = 'postgres://h/d'", "cannot reach a Unix socket"),
        (link, "journal.tls: is for the link"),
    ] {
        let error = shop_with(settings).0.fails(&["check"]);
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_node_s_certificate_that_the_others_would_refuse_is_refused_at_once() {
    let node = |listen: &str, more: &str| {
        let files = "cert = 'cert.pem', key = 'key.pem', ca = 'ca.pem'";
        let link = format!("journal.tls = {{ listen = '{listen}', {files} }}");
        shop_with(&format!("journal.url = 'postgres://127.0.0.1/d'\n{link}\n{more}"))
    };
    node("0.0.0.0:9", "").0.succeeds(&["check"]);
    node("127.0.0.2:9", "journal.advertise = '127.0.0.1:9'").0.succeeds(&["check"]);
    let error = node("127.0.0.2:9", "").0.fails(&["check"]);
    assert!(error.contains("cert.pem") && error.contains("127.0.0.2"), "{error}");

    let (shop, authority) = node("127.0.0.1:9", "");
    let install = |(cert, key): (rcgen::Certificate, rcgen::KeyPair)| {
        fs::write(shop.path().join("cert.pem"), cert.pem()).unwrap();
        fs::write(shop.path().join("key.pem"), key.serialize_pem()).unwrap();
    };
    install(authority.issue(2020));
    shop.succeeds(&["check"]);
    install(Authority::new().issue(2100));
    let error = shop.fails(&["check"]);
    assert!(error.contains("ca.pem") && error.contains("UnknownIssuer"), "{error}");
}

#[test]
#[ignore = "needs openssl"]
fn keys_are_read_in_each_form_that_openssl_writes() {
    let (shop, _) = shop_with(TLS);
    let openssl =
        |line: &str| run(Command::new("openssl").current_dir(shop.path()).args(line.split(' ')));
    for (command, label) in [
        ("genrsa -traditional -out key.pem 2048", "RSA PRIVATE KEY"),
        ("ecparam -genkey -name prime256v1 -out key.pem", "EC PRIVATE KEY"),
        ("genpkey -algorithm ed25519 -out key.pem", "PRIVATE KEY"),
    ] {
        openssl(command);
        openssl("req -x509 -key key.pem -subj /CN=shop -out cert.pem");
        let key = fs::read_to_string(shop.path().join("key.pem")).unwrap();
        assert!(key.contains(&format!("BEGIN {label}")));
        shop.succeeds(&["check"]);
    }
}

#[test]
fn resuming_does_not_outlast_the_client_s_certificate() {
    let edge = Edge::open("tls.client_ca = 'ca.pem'");
    let expiry = SystemTime::now() + Duration::from_secs(4);
    let configs = [&TLS12, &TLS13].map(|version| {
        edge.authority.client_showing(version, Some(edge.authority.issue_until(expiry)))
    });
    for config in &configs {
        for kind in [HandshakeKind::Full, HandshakeKind::Resumed] {
            let mut client = edge.connect_plain().secured(config.clone());
            assert_eq!(buy(&mut client, &[]), 201);
            assert_eq!(client.tls().handshake_kind(), Some(kind));
        }
    }
    wait_until("the certificate has expired", || SystemTime::now() > expiry);
    for config in configs {
        assert!(try_buy(&mut edge.connect_plain().secured(config), &[]).is_err());
    }
}
