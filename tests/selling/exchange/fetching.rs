//! Keys that come over the network.

use std::time::Duration;

use serde_json::json;

use crate::steps::{assert_mentions, open};
use crate::support::{
    Authority, IssuerKey, Shop, WebServer, issuer, key_set, sale, surely, wait_until,
};

const DISCOVERY: &str = "/.well-known/openid-configuration";

fn publish(provider: &WebServer, keys: &[&IssuerKey]) {
    let url = &provider.url;
    let metadata = json!({ "issuer": format!("{url}/"), "jwks_uri": format!("{url}/keys") });
    let keys = key_set(keys);
    provider.respond(move |call| match &*call.path {
        DISCOVERY => ("200".into(), metadata.to_string()),
        "/keys" => ("200".into(), keys.clone()),
        _ => ("404".into(), String::new()),
    });
}

#[test]
fn a_new_key_is_fetched_once_however_many_tokens_name_unknown_ones() {
    let (provider, [old, new]) = (WebServer::start(None), ["old", "new"].map(IssuerKey::eddsa));
    let claims = json!({ "iss": format!("{}/", provider.url) });
    publish(&provider, &[&old]);
    let (_shop, server) = open(&issuer(&format!("{}/", provider.url), ""));
    server.exchanged(&old.token(claims.clone()));

    publish(&provider, &[&new]);
    let mut client = server.connect();
    let mut name_unknown_key = || {
        let header = json!({ "alg": "EdDSA", "kid": fastrand::u64(..).to_string() });
        client.exchange(&new.token_under(header, claims.clone())).status
    };
    wait_until("the new key is known", || {
        assert!([401, 503].contains(&name_unknown_key()));
        server.connect().exchange(&new.token(claims.clone())).status == 200
    });
    assert!((0..200).all(|_| name_unknown_key() != 200));
    surely(|| server.connect().exchange(&old.token(claims.clone()))).expect(401);
    let fetches = Vec::from_iter(provider.calls().into_iter().filter(|call| call.path == "/keys"));
    assert!(fetches.windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(5)));
}

#[test]
fn one_token_with_a_new_key_brings_a_fetch_even_just_after_the_last() {
    let (provider, [old, new]) = (WebServer::start(None), ["old", "new"].map(IssuerKey::eddsa));
    let claims = json!({ "iss": format!("{}/", provider.url) });
    publish(&provider, &[&old]);
    let (_shop, server) = open(&issuer(&format!("{}/", provider.url), ""));
    server.exchanged(&old.token(claims.clone()));

    publish(&provider, &[&old, &new]);
    server.connect().exchange(&new.token(claims.clone()));
    wait_until("both keys are known", || server.metric("issuer_keys ") == 2.0);
    server.exchanged(&new.token(claims));
}

#[test]
fn the_last_good_keys_outlive_an_outage_and_a_reload_and_a_start_does_without() {
    let (provider, key) = (WebServer::start(None), IssuerKey::eddsa("k"));
    let (url, jwks) = ("a name", format!("jwks = '{}/keys'", provider.url));
    let token = key.token(json!({ "iss": url }));
    provider.answer("500");
    let (shop, server) = open(&(sale(9, "") + &issuer(url, &jwks)));
    server.buy("ann").expect(201);
    let reply = server.connect().exchange(&token);
    assert_eq!((reply.status, reply.header("retry-after")), (503, Some("1")));
    assert_eq!(server.metric("issuer_keys "), 0.0);
    assert_mentions(&String::from_utf8_lossy(&shop.run(&["check"]).stderr), &["warning", "500"]);

    publish(&provider, &[&key]);
    surely(|| server.connect().exchange(&token)).expect(200);
    let huge = " ".repeat(2 << 20);
    let moved = format!("302\r\nLocation: {}/moved", provider.url);
    for (head, body, logged) in [
        ("200", "<html>", "not a JSON Web Key Set"),
        ("200", "{\"keys\": []}", "no signing key"),
        ("200", &huge, "over 1 MiB"),
        (&moved, "", "redirects are not followed"),
    ] {
        let reply = (head.to_owned(), body.to_owned());
        provider.respond(move |_| reply.clone());
        server.reload().expect(200);
        wait_until(logged, || server.log().contains(logged));
        server.exchanged(&token);
    }
    assert!(provider.calls().iter().all(|call| call.path == "/keys"));
    assert_eq!(server.metric("issuer_keys "), 1.0);
    wait_until("the keys age", || server.metric("issuer_keys_age_seconds") >= 1.0);
}

#[test]
fn discovery_needs_a_trusted_certificate_the_exact_name_and_keys_over_tls() {
    let (authority, shop) = (Authority::new(), Shop::new(""));
    let (provider, key) = (WebServer::start(Some(&authority)), IssuerKey::eddsa("k"));
    authority.install(shop.path());
    publish(&provider, &[&key]);
    let url = format!("{}/", provider.url);
    let warning = |url: &str, options| {
        shop.configure(&issuer(url, options));
        String::from_utf8(shop.run(&["check"]).stderr).unwrap()
    };
    assert_mentions(&warning(&url, ""), &["auth.issuer", "certificate"]);
    assert_mentions(&warning(&provider.url, "ca = 'ca.pem'"), &[&format!("calls itself {url:?}")]);
    assert_eq!(warning(&url, "ca = 'ca.pem'"), "");
    shop.serve().exchanged(&key.token(json!({ "iss": url })));

    let plain = WebServer::start(None);
    let metadata = json!({ "issuer": url, "jwks_uri": plain.seemingly_remote_url() });
    provider.respond(move |_| ("200".into(), metadata.to_string()));
    assert_mentions(&warning(&url, "ca = 'ca.pem'"), &["jwks_uri", "https://"]);
    assert!(plain.calls().is_empty());
}
