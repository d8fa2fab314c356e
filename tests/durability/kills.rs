//! `kill -9` in mid-sale. benches/checks/kill-rounds.py does the same at length.

use std::collections::HashSet;
use std::sync::mpsc;

use crate::support::{Client, Shop, sale, token};

const STOCK: usize = 300;

#[test]
fn kills_under_load_lose_no_acknowledged_order_and_oversell_nothing() {
    let (shop, mut acknowledged) = (Shop::new(&sale(STOCK as u64, "")), Vec::new());
    for round in 0..6 {
        let (server, (sender, replies)) = (shop.serve(), mpsc::channel());
        for lane in 0..8 {
            let (mut client, sender): (Client, _) = (server.connect(), sender.clone());
            std::thread::spawn(move || {
                (0..).try_for_each(|number| {
                    let bearer = format!("Bearer {}", token(&format!("{round}-{lane}-{number}")));
                    let (path, headers) = ("/v1/sales/drop/orders", [("Authorization", &*bearer)]);
                    sender.send(client.try_request("POST", path, &headers, "").ok()?).ok()
                })
            });
        }
        drop(sender);
        let before_the_kill: Vec<_> = replies.iter().take(60).collect();
        drop(server);
        for reply in before_the_kill.into_iter().chain(replies) {
            match reply.status {
                201 => acknowledged.push(reply.json()),
                _ => assert!(["sold_out", "overloaded"].iter().any(|c| reply.text().contains(c))),
            }
        }
    }
    assert_eq!(shop.serve().counts(), [0, STOCK as u64, 0]);
    let exported: HashSet<_> = shop.export().into_iter().collect();
    assert_eq!(exported.len(), STOCK);
    assert!(acknowledged.iter().all(|order| exported.contains(order)));
    shop.succeeds(&["audit"]);
}
