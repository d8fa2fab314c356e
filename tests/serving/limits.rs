//! The limits on a request's size, on both sides of each.

use crate::{assert_last_reply, open_shop, purchase_head, reply_to, to_orders};

const KIB: usize = 1024;

fn padded_body(length: usize) -> String {
    format!("{{{}}}", " ".repeat(length - 2))
}

#[test]
fn sixty_headers_with_6_kib_of_cookies_are_served() {
    let (_shop, server) = open_shop("");
    let headers: String = (0..57).map(|number| format!("X-Edge-{number}: é{number}\r\n")).collect();
    let cookies = "name=value; ".repeat(512);
    reply_to(&server, format!("{}{headers}Cookie: {cookies}\r\n\r\n", purchase_head("ann")))
        .expect(201);
}

#[test]
fn a_head_may_have_32_kib_and_128_headers() {
    let (_shop, server) = open_shop("");
    let head = |lines: &str| format!("GET /healthz HTTP/1.1\r\nHost: test\r\n{lines}\r\n");
    let sized = |length| head(&format!("A: {}\r\n", "b".repeat(length - head("A: \r\n").len())));
    reply_to(&server, sized(32 * KIB)).expect(200);
    assert_last_reply(&server, &sized(32 * KIB + 1), 431);
    reply_to(&server, head(&"A: b\r\n".repeat(127))).expect(200);
    assert_last_reply(&server, &head(&"A: b\r\n".repeat(128)), 431);
    let long_target = format!("GET /{} HTTP/1.1\r\nHost: test\r\n\r\n", "a".repeat(32 * KIB));
    assert_last_reply(&server, &long_target, 414);
}

#[test]
fn a_public_body_may_have_16_kib_however_it_is_framed() {
    let (_shop, server) = open_shop("");
    let in_chunks = |chunks: &str| {
        format!("{}Transfer-Encoding: chunked\r\n\r\n{chunks}0\r\n\r\n", purchase_head("bo"))
    };
    let bytewise = |length| {
        in_chunks(&padded_body(length).chars().map(|c| format!("1\r\n{c}\r\n")).collect::<String>())
    };
    reply_to(&server, to_orders("POST", "ann", &padded_body(16 * KIB))).expect(201);
    reply_to(&server, bytewise(16 * KIB)).expect(201);
    for too_large in [
        to_orders("POST", "cy", &padded_body(16 * KIB + 1)),
        bytewise(16 * KIB + 1),
        in_chunks("10000000000000002\r\n{}\r\n"),
        in_chunks(&format!("1;{}\r\n \r\n", "x".repeat(4000)).repeat(40)),
        purchase_head("cy") + "Content-Length: 18446744073709551618\r\n\r\n{}",
    ] {
        assert_last_reply(&server, &too_large, 413);
    }
}

#[test]
fn an_admin_body_may_have_1_mib() {
    let (_shop, server) = open_shop("");
    server.as_admin("PUT", "/v1/sales/drop", &padded_body(KIB * KIB)).expect(200);
    assert_eq!(server.as_admin("PUT", "/v1/sales/drop", &padded_body(KIB * KIB + 1)).status, 413);
}

#[test]
fn a_client_that_finishes_an_oversized_upload_can_still_read_its_413() {
    let (_shop, server) = open_shop("");
    // More than the sockets' buffers hold, so the refusal comes while it is in flight.
    assert_last_reply(&server, &to_orders("POST", "ann", &padded_body(16 * KIB * KIB)), 413);
}
