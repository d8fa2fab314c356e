//! A write or a sync that really fails.

use std::process::Command;

use crate::assert_says;
use crate::support::{Shop, sale, token};

/// Buys until the server stops, then checks on a sound disk that no reply was a lie.
fn sells_until_it_must_stop(serve: impl Fn(&Shop) -> Command, complaint: &[&str]) {
    let shop = Shop::new(&sale(1000, ""));
    let mut server = shop.serve_with(serve(&shop));
    let mut client = server.connect();
    let buy = |number: usize| {
        let bearer = format!("Bearer {}", token(&number.to_string()));
        let headers = [("Authorization", bearer.as_str())];
        let reply = client.try_request("POST", "/v1/sales/drop/orders", &headers, "").ok()?;
        Some(reply.expect(201))
    };
    let acknowledged: Vec<_> = (0..1000).map_while(buy).collect();
    assert!((5..1000).contains(&acknowledged.len()), "{} orders", acknowledged.len());
    assert_eq!(server.wait().code(), Some(1));
    assert_says(&server.log(), complaint);

    let server = shop.serve();
    assert!(shop.export().starts_with(&acknowledged));
    let unanswered = server.buy(&acknowledged.len().to_string());
    assert_eq!(shop.export()[acknowledged.len()..], [unanswered.json()]);
}

#[test]
fn a_file_size_limit_stops_the_server_and_nothing_unwritten_is_acknowledged() {
    let complaint = ["cannot write", "00000000000000000001.log", "File too large"];
    sells_until_it_must_stop(|shop| shop.limited_serve("-f 16"), &complaint);
}

#[test]
#[ignore = "needs strace"]
fn one_failed_sync_stops_the_server_and_is_not_retried() {
    // strace counts for each thread. Start-up makes far fewer syncs than this.
    let serve = |shop: &Shop| shop.traced_serve("error=EIO:when=20");
    sells_until_it_must_stop(serve, &["stopping: cannot", ".log", "Input/output error"]);
}
