//! Finding the client's address, and capping its connections.

use std::io::Read;

use crate::support::{Client, wait_until};
use crate::{Edge, IP_LIMIT, buy, try_buy};

const BEHIND_BALANCER: &str =
    "tls.proxy_protocol = true\ntrusted_proxies = ['127.0.0.1', '10.0.0.0/8']";

fn version_1(client: &str) -> Vec<u8> {
    format!("PROXY TCP4 {client} 192.0.2.1 4711 443\r\n").into()
}

fn version_2(client: [u8; 4]) -> Vec<u8> {
    [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"[..], &client, &[192, 0, 2, 1, 0, 9, 1, 187]].concat()
}

/// The header is sent a byte at a time.
fn connect_after(edge: &Edge, header: &[u8]) -> Client {
    let mut client = edge.connect_plain();
    header.iter().for_each(|&byte| client.write([byte]));
    client.secured(edge.authority.client())
}

#[test]
fn the_named_header_counts_only_from_a_trusted_proxy() {
    let settings = "client_address_header = 'CF-Connecting-IP'\ntrusted_proxies = ['127.0.0.1']";
    let edge = Edge::open(&format!("{settings}\n{IP_LIMIT}"));
    let statuses = |from: u8, addresses: [&str; 4]| {
        let mut client =
            Client::connect_from(from, edge.server.tls()).secured(edge.authority.client());
        addresses.map(|address| {
            let ignored = format!("198.51.100.{}", fastrand::u8(..));
            buy(&mut client, &[("cf-connecting-ip", address), ("X-Forwarded-For", &ignored)])
        })
    };
    let one_subscriber = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "203.0.113.1"];
    assert_eq!(statuses(1, one_subscriber), [201, 201, 429, 201]);
    let invented = ["203.0.113.2", "203.0.113.3", "203.0.113.4", "203.0.113.5"];
    assert_eq!(statuses(2, invented), [201, 201, 429, 429]);
}

#[test]
fn a_proxy_header_of_either_version_names_the_client() {
    let edge = Edge::open(&format!("{BEHIND_BALANCER}\n{IP_LIMIT}"));
    let status = |header: &[u8], claimed: &str| {
        buy(&mut connect_after(&edge, header), &[("X-Forwarded-For", claimed)])
    };
    assert_eq!(status(&version_1("203.0.113.7"), "198.51.100.1"), 201);
    assert_eq!(status(&version_2([203, 0, 113, 7]), "198.51.100.2"), 201);
    assert_eq!(status(&version_1("203.0.113.7"), "198.51.100.3"), 429);
    // A CDN in front of the balancer is believed in its turn.
    assert_eq!(status(&version_1("10.0.0.9"), "203.0.113.7"), 429);
    assert_eq!(status(&version_1("10.0.0.9"), "203.0.113.8"), 201);
    assert_eq!(status(b"PROXY UNKNOWN\r\n", "203.0.113.7"), 201);
}

#[test]
fn a_bad_missing_stalled_or_untrusted_proxy_header_ends_that_connection_alone() {
    let edge = Edge::open(&format!("{BEHIND_BALANCER}\nrequest_timeout = '1s'"));
    let mut bystander = connect_after(&edge, &version_1("203.0.113.7"));
    assert_eq!(buy(&mut bystander, &[]), 201);
    assert!(try_buy(&mut edge.connect(), &[]).is_err());
    for header in [version_1("nonsense"), b"PROXY TCP4 1".into()] {
        let mut client = edge.connect_plain();
        client.write(header);
        assert!(matches!(client.stream().read(&mut [0]), Ok(0) | Err(_)));
    }
    assert!(Client::connect_from(2, edge.server.tls()).is_closed());
    let counts = ["bad_proxy_header", "stalled_handshake", "untrusted_proxy"];
    assert_eq!(counts.map(|reason| edge.turned_away(reason)), [2.0, 1.0, 1.0]);
    assert_eq!(buy(&mut bystander, &[]), 201);
}

#[test]
fn an_address_has_one_cap_across_workers_and_listeners_unless_it_is_a_proxy() {
    let edge =
        Edge::open("workers = 4\nmax_connections_per_address = 6\ntrusted_proxies = ['127.0.0.3']");
    let connect = |from: u8, over_tls: bool| {
        let mut client = match over_tls {
            true => Client::connect_from(from, edge.server.tls()).secured(edge.authority.client()),
            false => Client::connect_from(from, edge.server.public),
        };
        try_buy(&mut client, &[]).ok().map(|_| client)
    };
    let open = |from| (0..9).filter_map(|count| connect(from, count % 2 == 0)).collect::<Vec<_>>();
    let mut held = [1, 2, 3].map(open);
    assert_eq!(held.each_ref().map(Vec::len), [6, 6, 9]);
    assert_eq!(edge.turned_away("address_cap"), 6.0);
    held[1].pop();
    wait_until("the closed connection's place is free", || connect(2, true).is_some());
}

#[test]
fn behind_a_balancer_the_cap_is_on_the_client_that_it_names() {
    let edge = Edge::open(&format!("{BEHIND_BALANCER}\nmax_connections_per_address = 1"));
    let mut clients = ["203.0.113.7", "203.0.113.8", "203.0.113.7"].into_iter().map(|address| {
        let mut client = connect_after(&edge, &version_1(address));
        try_buy(&mut client, &[]).ok().map(|_| client)
    });
    assert!(matches!(std::array::from_fn(|_| clients.next().unwrap()), [Some(_), Some(_), None]));
}

#[test]
fn a_trusted_proxys_unreadable_address_is_counted_and_logged_once() {
    let edge = Edge::open(&format!("trusted_proxies = ['127.0.0.1']\n{IP_LIMIT}"));
    let buy_as = |from: u8, address: &str| {
        let mut client = Client::connect_from(from, edge.server.public);
        buy(&mut client, &[("X-Forwarded-For", address)])
    };
    buy_as(1, "garbage, 203.0.113.1");
    buy_as(2, "garbage");
    assert_eq!(edge.server.metric("unreadable_client_addresses_total"), 0.0);
    assert_eq!([(); 3].map(|()| buy_as(1, "for=203.0.113.2")), [201, 201, 429]);
    assert_eq!(edge.server.metric("unreadable_client_addresses_total"), 3.0);
    assert_eq!(edge.server.log().matches("for=203.0.113.2").count(), 1);
}

#[test]
fn every_spelling_of_an_address_is_that_address() {
    for (proxy, spellings) in [
        ("::ffff:127.0.0.1", ["\"203.0.113.1\"", "::ffff:203.0.113.1:80", "[::ffff:cb00:7101]:80"]),
        ("::ffff:127.9.9.9/104", ["fe80::1%eth0", "[fe80::1%25eth0]:80", "\"[FE80::1]:80\""]),
        ("127.0.0.1:8080", ["2001:db8:0:0:0:0:0:1:46532", "2001:db8::1:46532", "[2001:db8::1]"]),
        (" 127.9.9.9/255.0.0.0", ["203.0.113.1", "203.0.113.1:80", "::ffff:203.0.113.1"]),
        ("[::ffff:7f00:1]/128", ["203.0.113.1", "203.0.113.1", "203.0.113.1"]),
        ("127.9.9.9/8", ["203.0.113.1", "203.0.113.1", "203.0.113.1"]),
    ] {
        let edge = Edge::open(&format!("trusted_proxies = ['{proxy}']\n{IP_LIMIT}"));
        let mut client = edge.server.connect();
        let mut buy_as = |address| buy(&mut client, &[("X-Forwarded-For", address)]);
        assert_eq!(spellings.map(&mut buy_as), [201, 201, 429], "{proxy}");
        // Neither the proxy nor another client was counted.
        assert_eq!(["", "", "203.0.113.9"].map(&mut buy_as), [201; 3], "{proxy}");
    }
}
