//! The limits on a client hold under TLS.

use std::io::{ErrorKind, Read, Write};

use crate::support::{request_text, wait_until};
use crate::{Edge, ORDERS, TIME, buy};

#[test]
fn a_handshake_that_stalls_or_dribbles_is_cut_off() {
    let edge = Edge::open("request_timeout = '300ms'\nidle_timeout = '1h'");
    let (mut silent, dribbler, mut half_way) =
        (edge.connect_plain(), edge.connect_plain(), edge.connect());
    let mut hello = Vec::new();
    half_way.tls().write_tls(&mut hello).unwrap();
    half_way.stream().write_all(&hello).unwrap();
    dribbler.stream().write_all(&[22, 3, 1, 0x3f, 0xff]).unwrap();
    wait_until("the dribbler is cut off", || dribbler.stream().write(&[0]).is_err());
    assert!(silent.is_closed());
    assert!(half_way.stream().read_to_end(&mut Vec::new()).unwrap() > 0);
    wait_until("all are counted", || edge.turned_away("stalled_handshake") == 3.0);
    assert_eq!(buy(&mut edge.connect(), &[]), 201);
}

#[test]
fn half_a_request_gets_408_and_half_a_record_is_cut_off() {
    let edge = Edge::open("request_timeout = '1s'\nidle_timeout = '1h'");
    let mut clients = [edge.connect(), edge.connect()];
    clients.iter_mut().for_each(|client| assert_eq!(buy(client, &[]), 201));
    clients[0].write("POST ");
    clients[1].stream().write_all(&[23, 3, 3, 1, 0, 0]).unwrap();
    assert_eq!(clients[0].read().status, 408);
    assert!(clients.iter_mut().all(|client| client.is_closed()));
}

#[test]
fn an_idle_connection_is_closed_with_notice() {
    let edge = Edge::open("idle_timeout = '300ms'");
    let mut client = edge.connect();
    assert_eq!(buy(&mut client, &[]), 201);
    assert!(client.is_closed());
}

#[test]
fn an_oversized_head_or_body_gets_its_refusal() {
    let edge = Edge::open("");
    for (request, status) in [
        (request_text("POST", ORDERS, &[], &" ".repeat(8 << 20)), 413),
        (request_text("GET", "/", &[("Cookie", &"a".repeat(33 << 10))], ""), 431),
    ] {
        let mut client = edge.connect();
        client.write(request);
        assert_eq!(client.read().status, status);
        assert!(client.is_closed());
    }
}

#[test]
fn a_client_that_never_reads_is_no_longer_read_from_and_then_dropped() {
    let edge = Edge::open("workers = 1\nrequest_timeout = '2s'");
    let (mut hoarder, requests) = (edge.connect(), TIME.repeat(300));
    assert_eq!(buy(&mut hoarder, &[]), 201);
    let (mut socket, mut sent) = (hoarder.stream().try_clone().unwrap(), 0);
    socket.set_nonblocking(true).unwrap();
    wait_until("the server drops the client", || {
        loop {
            if !hoarder.tls().wants_write() {
                hoarder.tls().writer().write_all(requests.as_bytes()).unwrap();
            }
            match hoarder.tls().write_tls(&mut socket) {
                Ok(length) => sent += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(_) => return true,
            }
            assert!(sent < 64 << 20, "the server reads on, far past what the kernel buffers");
        }
        assert_eq!(buy(&mut edge.connect(), &[]), 201);
        false
    });
}
