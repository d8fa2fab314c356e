//! Where a request starts and ends (RFC 9112, sections 2, 5, 6 and 7).

use std::net::Shutdown;

use crate::support::Shop;
use crate::{TIME, assert_last_reply, open_shop, purchase_head, reply_to, sale, to_orders};

const CHUNKED: &str = "Transfer-Encoding: chunked\r\n\r\n";

#[test]
fn a_request_split_at_any_byte_gets_the_same_reply() {
    let (_shop, server) = open_shop("workers = 1");
    let order = server.buy("ann").expect(201);
    let chunked =
        format!("{}{CHUNKED}1;x\r\n{{\r\n1\r\n}}\r\n0\r\nA: b\r\n\r\n", purchase_head("ann"));
    let (mut client, mut other) = (server.connect(), server.connect());
    for request in [to_orders("POST", "ann", r#"{"sku":"a"}"#), chunked] {
        for split in 1..request.len() {
            client.write(&request[..split]);
            // The only worker has read the first part by the time it answers this.
            other.request("GET", "/healthz", &[], "").expect(200);
            client.write(&request[split..]);
            assert_eq!(client.read().expect(200), order, "split at {split}");
        }
    }
}

#[test]
fn pipelined_requests_are_answered_in_order() {
    let (_shop, server) = open_shop("");
    let users: Vec<String> = (0..600).map(|number| format!("user-{number}")).collect();
    let requests = |user: &String| to_orders("POST", user, "") + TIME + &to_orders("GET", user, "");
    let (mut client, bytes) = (server.connect(), users.iter().map(requests).collect::<String>());
    let mut sender = client.stream().try_clone().unwrap();
    let sending =
        std::thread::spawn(move || std::io::Write::write_all(&mut sender, bytes.as_bytes()));
    for user in &users {
        let order = client.read().expect(201);
        assert_eq!(order["user"], **user);
        assert!(client.read().expect(200)["now_ms"].is_u64());
        assert_eq!(client.read().expect(200)["orders"][0], order);
    }
    sending.join().unwrap().unwrap();
}

#[test]
#[ignore = "needs strace"]
fn a_slow_sync_holds_back_a_purchase_and_all_behind_it() {
    let shop = Shop::new(&sale(1, ""));
    let server = shop.serve_with(shop.traced_serve("delay_enter=300ms"));
    let (mut client, started) = (server.connect(), std::time::Instant::now());
    client.write(to_orders("POST", "ann", "") + &to_orders("GET", "ann", "") + TIME);
    let order = client.read().expect(201);
    assert!(started.elapsed().as_millis() >= 300, "the reply did not wait for the sync");
    assert_eq!(client.read().expect(200)["orders"][0], order);
    assert!(client.read().expect(200)["now_ms"].is_u64());
}

#[test]
fn doubtful_framing_is_refused_and_makes_no_order() {
    let (shop, server) = open_shop("");
    let body = "2\r\n{}\r\n0\r\n\r\n";
    for headers in [
        "Content-Length: 0\r\nContent-Length: 12",
        "Content-Length: 0, 12",
        "Content-Length: 12\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 0",
        "Content-Length : 0",
        "Content-Length\t: 0",
        "Transfer-Encoding : chunked",
        "Content-Length: +0",
        "Content-Length: -1",
        "Content-Length: 0x0",
        "Content-Length:",
        "Transfer-Encoding:",
        "Transfer-Encoding: identity",
        "Transfer-Encoding: xchunked",
        "Transfer-Encoding: chunked, gzip",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding:\r\n chunked",
        "A: b\rContent-Length: 0",
        "A: b\0c",
        ": no name",
        "no colon",
        "Authorization: Bearer second",
        "Idempotency-Key: a\r\nIdempotency-Key: b",
    ] {
        assert_last_reply(
            &server,
            &format!("{}{headers}\r\n\r\n{body}", purchase_head("ann")),
            400,
        );
    }
    let old = purchase_head("ann").replace("HTTP/1.1", "HTTP/1.0");
    assert_last_reply(&server, &format!("{old}{CHUNKED}{body}"), 400);
    let zipped = format!("{}Transfer-Encoding: gzip, chunked\r\n\r\n{body}", purchase_head("ann"));
    assert_last_reply(&server, &zipped, 501);
    assert_eq!(shop.export().len(), 0);
}

#[test]
fn malformed_chunks_are_refused_and_make_no_order() {
    let (shop, server) = open_shop("");
    for body in [
        "2\n{}\r\n0\r\n\r\n",
        "2\r\n{}\n0\r\n\r\n",
        "2\r\n{}\r\n0\r\n\n",
        "2;a\nb\r\n{}\r\n0\r\n\r\n",
        "2;a\rb\r\n{}\r\n0\r\n\r\n",
        "1\r\n{}\r\n0\r\n\r\n",
        "0x2\r\n{}\r\n0\r\n\r\n",
        "+2\r\n{}\r\n0\r\n\r\n",
        " 2\r\n{}\r\n0\r\n\r\n",
        "2 2\r\n{}\r\n0\r\n\r\n",
        "\r\n{}\r\n0\r\n\r\n",
        "2\r\n{}\r\n0\r\nnot a trailer\r\n\r\n",
    ] {
        assert_last_reply(&server, &format!("{}{CHUNKED}{body}", purchase_head("ann")), 400);
    }
    assert_eq!(shop.export().len(), 0);
}

#[test]
fn every_lawful_way_to_frame_a_body_is_served() {
    let (_shop, server) = open_shop("");
    let mut client = server.connect();
    for (number, framed) in [
        "Content-Length: 11\r\nContent-Length: 11\r\n\r\n{\"sku\":\"a\"}",
        "content-length:\t0011 \r\n\r\n{\"sku\":\"a\"}\r\n",
        "Transfer-Encoding: Chunked\r\n\r\n00B\r\n{\"sku\":\"a\"}\r\n000\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n1 ;a=\"b\"\r\n{\r\na\r\n\"sku\":\"a\"}\r\n0;z\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n0\r\nAuthorization: Bearer ignored\r\n\r\n",
        "\r\n",
    ]
    .into_iter()
    .enumerate()
    {
        client.write(purchase_head(&number.to_string()) + framed);
        assert_eq!(client.read().expect(201)["user"], number.to_string(), "{framed:?}");
    }
}

#[test]
fn a_body_that_no_route_reads_is_never_taken_for_a_request() {
    let (shop, server) = open_shop("");
    let (mut client, hidden) = (server.connect(), to_orders("POST", "ann", ""));
    for (method, path, status) in [("GET", "/healthz", 200), ("POST", "/v1/none", 404)] {
        assert_eq!(client.request(method, path, &[], &hidden).status, status);
    }
    assert!(client.request("GET", "/v1/time", &[], "").expect(200)["now_ms"].is_u64());
    assert_eq!(shop.export().len(), 0);
}

#[test]
fn a_client_that_expects_100_is_told_to_continue_once() {
    let (_shop, server) = open_shop("");
    let mut client = server.connect();
    for (user, framing, body) in
        [("ann", "Content-Length: 2\r\n\r\n", "{}"), ("bo", CHUNKED, "2\r\n{}\r\n0\r\n\r\n")]
    {
        client.write(format!("{}Expect: 100-Continue\r\n{framing}", purchase_head(user)));
        assert_eq!(client.read().status, 100);
        body.bytes().for_each(|byte| client.write([byte]));
        client.read().expect(201);
    }
    let too_large = "Expect: 100-continue\r\nContent-Length: 99999\r\n\r\n";
    assert_eq!(reply_to(&server, purchase_head("cy") + too_large).status, 413);
    assert_last_reply(&server, &(purchase_head("cy") + "Expect: a pony\r\n\r\n"), 417);
}

#[test]
fn a_client_that_half_closes_gets_its_replies() {
    let (shop, server) = open_shop("");
    let (mut client, cut_short) = (server.connect(), to_orders("POST", "bo", "{}  "));
    client.write(to_orders("POST", "ann", "") + TIME + &cut_short[..cut_short.len() - 1]);
    client.stream().shutdown(Shutdown::Write).unwrap();
    let order = client.read().expect(201);
    client.read().expect(200);
    assert!(client.is_closed());
    assert_eq!(shop.export(), [order]);
}
