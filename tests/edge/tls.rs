//! Selling over TLS.

use std::io::{Read, Write};
use std::process::Command;

use rustls::HandshakeKind::{Full, Resumed};
use rustls::version::{TLS12, TLS13};

use crate::support::{Authority, run, signal, token, wait_until};
use crate::{Edge, ORDERS, TIME, buy, purchase, try_buy};

#[test]
fn both_versions_buy_and_every_worker_resumes_every_session() {
    let edge = Edge::open("workers = 4");
    for version in [&TLS12, &TLS13] {
        let config = edge.authority.client_with(version, None);
        for round in 0..30 {
            let mut client = edge.connect_plain().secured(config.clone());
            assert_eq!(buy(&mut client, &[]), 201);
            let tls = client.tls();
            assert_eq!(tls.protocol_version(), Some(version.version));
            assert_eq!(tls.alpn_protocol(), Some(&b"http/1.1"[..]));
            assert_eq!(tls.handshake_kind(), Some(if round == 0 { Full } else { Resumed }));
        }
    }
    assert_eq!(edge.server.counts()[1], 60);
    assert_eq!(edge.server.metric("tls_handshakes_total{kind=\"resumed\"}"), 58.0);
    edge.server.buy("plain").expect(201);
}

#[test]
fn with_a_client_ca_only_its_clients_get_in() {
    let (edge, stranger) = (Edge::open("tls.client_ca = 'ca.pem'"), Authority::new());
    for version in [&TLS12, &TLS13] {
        let buy_as = |certified_by| {
            let config = edge.authority.client_with(version, certified_by);
            try_buy(&mut edge.connect_plain().secured(config), &[])
        };
        assert!(buy_as(None).is_err() && buy_as(Some(&stranger)).is_err());
        buy_as(Some(&edge.authority)).unwrap().expect(201);
    }
    assert_eq!(edge.server.counts()[1], 2);
    wait_until("all are counted", || edge.turned_away("failed_handshake") == 4.0);
    assert!(edge.server.log().contains("peer sent no certificates"), "{}", edge.server.log());
}

#[test]
fn a_long_pipeline_is_answered_in_order_however_its_records_are_cut() {
    let edge = Edge::open("");
    let (mut client, mut random) = (edge.connect(), fastrand::Rng::with_seed(7));
    for round in 0..4 {
        let users: Vec<_> = (0..300).map(|number| format!("{round}-{number}")).collect();
        let requests: String = users.iter().map(|user| purchase(user)).collect();
        let mut rest = requests.as_bytes();
        while !rest.is_empty() {
            let longest = [1, 100, 5000, 70_000][random.usize(..=round)].min(rest.len());
            let length = random.usize(1..=longest.max(rest.len().min(20)));
            client.write(rest.split_off(..length).unwrap());
        }
        for user in users {
            assert_eq!(client.read().expect(201)["user"], user);
        }
    }
}

#[test]
fn large_replies_arrive_whole_at_a_client_that_reads_late() {
    let edge = Edge::open("");
    let (mut client, page) = (edge.connect(), edge.server.get("/").body);
    client.write("GET / HTTP/1.1\r\nHost: test\r\n\r\n".repeat(300));
    assert!(300 * page.len() > 10 << 20, "the sockets' buffers could hold it all");
    edge.server.buy("ann").expect(201);
    assert!((0..300).all(|_| client.read().body == page));
}

#[test]
fn only_pages_over_tls_ask_for_https_and_all_have_the_security_headers() {
    let edge = Edge::open("");
    let (secure, plain) = (edge.connect().request("GET", "/", &[], ""), edge.server.get("/"));
    assert_eq!(secure.header("strict-transport-security"), Some("max-age=31536000"));
    assert_eq!(plain.header("strict-transport-security"), None);
    for page in [secure, plain, edge.server.as_admin("GET", "/", "")] {
        assert_eq!(page.header("x-content-type-options"), Some("nosniff"));
        assert_eq!(page.header("x-frame-options"), Some("DENY"));
        assert_eq!(page.header("referrer-policy"), Some("strict-origin-when-cross-origin"));
    }
}

#[test]
fn plain_http_and_garbage_end_their_own_connection_alone() {
    let edge = Edge::open("workers = 1");
    let (mut bystander, mut plain) = (edge.connect(), edge.connect_plain());
    assert_eq!(buy(&mut bystander, &[]), 201);
    plain.write(TIME);
    let refusal = plain.read().expect_error(400, "bad_request");
    assert_eq!(refusal["message"], "this port speaks TLS; use https://");
    assert!(plain.is_closed());

    let (hello, mut established) = (edge.connect_plain(), edge.connect());
    assert_eq!(buy(&mut established, &[]), 201);
    for (client, kind) in [(hello, 22), (established, 23)] {
        let record = [&[kind, 3, 3, 0, 32][..], &[0xff; 32]].concat();
        client.stream().write_all(&record).unwrap();
        client.stream().read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(buy(&mut bystander, &[]), 201);
}

#[test]
fn a_request_that_comes_with_the_clients_close_is_answered() {
    let edge = Edge::open("");
    let mut client = edge.connect();
    client.write(purchase("ann"));
    client.tls().send_close_notify();
    client.read().expect(201);
    assert!(client.is_closed());
}

#[test]
fn a_signal_closes_idle_and_unfinished_connections_cleanly() {
    let mut edge = Edge::open("request_timeout = '1h'");
    let (mut idle, mut silent) = (edge.connect(), edge.connect_plain());
    assert_eq!(buy(&mut idle, &[]), 201);
    wait_until("both are accepted", || edge.server.metric("connections{") == 2.0);
    signal(edge.server.pid(), "TERM");
    assert!(idle.is_closed() && silent.is_closed());
    assert!(edge.server.wait().success());
}

#[test]
#[ignore = "needs strace"]
fn nothing_of_an_order_leaves_before_its_sync_even_while_draining() {
    let slow_disk = |shop: &crate::Shop| shop.serve_with(shop.traced_serve("delay_exit=1s"));
    let mut edge = Edge::open_with("", slow_disk);
    let mut client = edge.connect();
    let durable = |edge: &Edge| edge.server.metric("journal_durable_seq");
    let before = durable(&edge);
    client.write(TIME.to_owned() + &purchase("ann"));
    client.read().expect(200);
    client.read().expect(201);
    assert!(durable(&edge) > before);

    client.write(purchase("bo"));
    wait_until("the order is queued", || edge.server.metric("journal_queued_events") > 0.0);
    signal(edge.server.pid(), "TERM");
    let order = client.read().expect(201);
    assert!(client.is_closed());
    drop(client);
    assert!(edge.server.wait().success());
    assert!(edge.shop.export().contains(&order));
}

#[test]
#[ignore = "needs curl"]
fn curl_buys_with_both_versions() {
    let edge = Edge::open("tls.client_ca = 'ca.pem'");
    for version in ["1.2", "1.3"] {
        let reply = run(Command::new("curl")
            .current_dir(edge.shop.path())
            .args(["-sS", "--fail-with-body", "--noproxy", "*", "-XPOST", "--tls-max", version])
            .args(["--cacert", "ca.pem", "--cert", "cert.pem", "--key", "key.pem"])
            .args(["--oauth2-bearer", &token(version)])
            .arg(format!("https://{}{ORDERS}", edge.server.tls())));
        assert!(reply.contains(&format!("\"user\":\"{version}\"")), "{reply}");
    }
    assert_eq!(edge.server.counts()[1], 2);
}
