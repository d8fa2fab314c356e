//! How long a connection may take, with the timeouts shortened.

use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::wait_until;
use crate::{TIME, assert_last_reply, open_shop, purchase_head};

/// A little under the timeouts set here, since the server reads its clock once a turn.
const TOO_SOON: Duration = Duration::from_millis(250);

#[test]
fn a_request_that_stalls_gets_408_and_makes_no_order() {
    let (shop, server) = open_shop("request_timeout = '300ms'");
    let with = |rest| purchase_head("ann") + rest;
    let started = Instant::now();
    let clients = [
        "P".into(),
        with(""),
        with("Content-Length: 3\r\n\r\n{}"),
        with("Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"),
    ]
    .map(|start: String| {
        let mut client = server.connect();
        client.write(start);
        client
    });
    for mut client in clients {
        assert_eq!(client.read().status, 408);
        assert!(started.elapsed() > TOO_SOON && client.is_closed());
    }
    assert_eq!(shop.export().len(), 0);
}

#[test]
fn dribbling_does_not_put_the_deadline_off() {
    let (_shop, server) = open_shop("request_timeout = '300ms'");
    let mut client = server.connect();
    client.write(purchase_head("ann") + "Expect: 100-continue\r\nContent-Length: 16000\r\n\r\n");
    assert_eq!(client.read().status, 100);
    client.stream().set_nonblocking(true).unwrap();
    wait_until("the dribbler is answered", || {
        client.write(" ");
        client.stream().peek(&mut [0]).is_ok()
    });
    client.stream().set_nonblocking(false).unwrap();
    assert_eq!(client.read().status, 408);
}

#[test]
fn an_idle_connection_is_closed_without_a_word() {
    let (_shop, server) = open_shop("idle_timeout = '300ms'");
    let (started, mut silent) = (Instant::now(), server.connect());
    assert!(silent.is_closed() && started.elapsed() > TOO_SOON);
}

#[test]
fn the_request_timeout_does_not_run_between_requests() {
    let (_shop, server) = open_shop("request_timeout = '50ms'");
    let (mut resting, mut stalling) = (server.connect(), server.connect());
    resting.request("GET", "/healthz", &[], "").expect(200);
    stalling.write("G");
    assert_eq!(stalling.read().status, 408);
    // Long enough for the other worker to have looked at its deadlines too.
    sleep(Duration::from_millis(300));
    resting.write(TIME);
    resting.read().expect(200);
}

#[test]
fn a_refused_client_that_never_stops_sending_is_cut_off() {
    let (_shop, server) = open_shop("");
    let mut client = server.connect();
    client.write("?\r\n\r\n");
    assert_eq!(client.read().status, 400);
    wait_until("the server hangs up", || client.stream().write(b"more").is_err());
}

#[test]
fn empty_lines_cannot_keep_a_connection_open() {
    let (_shop, server) = open_shop("");
    let mut client = server.connect();
    for _ in 0..3 {
        client.write("\r\n".repeat(8) + TIME);
        client.read().expect(200);
    }
    assert_last_reply(&server, &"\n".repeat(9), 400);
}
