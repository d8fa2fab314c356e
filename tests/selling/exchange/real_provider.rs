//! The npm package oidc-provider, which is a certified OpenID provider.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::steps::open;
use crate::support::{issuer, sale, shipped};

#[test]
#[ignore = "needs node and `npm ci`"]
fn a_member_signs_in_at_a_real_provider_and_buys() {
    let mut provider = Command::new("node")
        .arg(shipped("tests/selling/exchange/provider.js"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("node is installed");
    // The provider prints notices of its own.
    let mut lines = BufReader::new(provider.stdout.take().unwrap()).lines();
    let printed: Value = lines.find_map(|line| line.unwrap().parse().ok()).expect("it starts");
    let table = issuer(printed["issuer"].as_str().unwrap(), "level_claim = 'tier'");
    let token_of = |client: &str| printed["tokens"][client].as_str().unwrap();

    // Each client is named for the algorithm that signs its tokens, and so is its user.
    for (client, other) in [("RS256", "ES256"), ("ES256", "EdDSA"), ("EdDSA", "RS256")] {
        let header = jsonwebtoken::decode_header(token_of(client)).unwrap();
        assert_eq!(header.alg, client.parse().unwrap());
        let (_shop, server) = open(&(sale(1, "min_level = 2") + &table.replace("drops", client)));
        let order = server.buy_bearing(&server.exchanged(token_of(client))).expect(201);
        assert_eq!(order["user"], client);
        assert!(server.connect().exchange(token_of(other)).text().contains("wrong audience"));
    }
    drop(provider.stdin.take());
    assert!(provider.wait().unwrap().success());
}
