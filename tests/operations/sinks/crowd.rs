//! Shoppers who keep buying, paying and cancelling while a test breaks things around them.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;

use crate::support::{ADMIN_TOKEN, Client, Server, token, wait_until};

pub struct Crowd {
    /// The public and admin listeners, until the crowd is to go home.
    target: Arc<Mutex<Option<(SocketAddr, SocketAddr)>>>,
    served: Arc<AtomicU64>,
    thread: JoinHandle<()>,
}

impl Crowd {
    pub fn start(server: &Server) -> Self {
        let target = Arc::new(Mutex::new(Some((server.public, server.admin))));
        let served = Arc::new(AtomicU64::new(0));
        let (aim, count) = (Arc::downgrade(&target), served.clone());
        let thread = thread::spawn(move || {
            for shopper in 0.. {
                let Some(listeners) = aim.upgrade().and_then(|aim| *aim.lock().unwrap()) else {
                    return;
                };
                count.fetch_add(visit(listeners, shopper).is_ok().into(), SeqCst);
                // Spreads each shopper's steps and its neighbours' over several of the sink's batches.
                thread::sleep(Duration::from_millis(2));
            }
        });
        Self { target, served, thread }
    }

    pub fn follow(&self, server: &Server) {
        *self.target.lock().unwrap() = Some((server.public, server.admin));
    }

    pub fn serve_more(&self) {
        let goal = self.served.load(SeqCst) + 40;
        wait_until("more shoppers are served", || self.served.load(SeqCst) >= goal);
    }

    pub fn disperse(self) {
        *self.target.lock().unwrap() = None;
        self.thread.join().unwrap();
    }
}

/// One shopper buys, and an earlier one comes back to settle an order.
fn visit((public, admin): (SocketAddr, SocketAddr), shopper: u64) -> io::Result<()> {
    let buy = |shopper: u64| {
        let bearer = format!("Bearer {}", token(&format!("shopper {shopper}")));
        let headers = [("Authorization", &*bearer), ("Idempotency-Key", "only")];
        let body =
            json!({ "sku": (["a", "b"][shopper as usize % 2]), "quantity": 1 + shopper % 3 });
        let path = "/v1/sales/drop/orders";
        Client::try_connect(public)?.try_request("POST", path, &headers, &body.to_string())
    };
    buy(shopper)?;
    let Some(order) = buy(shopper.saturating_sub(25))?.json()["id"].as_str().map(String::from)
    else {
        return Err(io::ErrorKind::ResourceBusy.into());
    };
    let (pay, again) = (r#"{"payment_id": "p"}"#, r#"{"payment_id": "q"}"#);
    let steps: &[(&str, &str)] = match shopper % 11 {
        0 => &[("pay", pay)],
        1 => &[("cancel", "")],
        2 => &[("cancel", ""), ("pay", pay)],
        3 => &[("pay", pay), ("pay", again)],
        4 => &[("pay", pay), ("refund", pay)],
        5 => &[("pay", pay), ("refund", r#"{"payment_id": "p", "restock": true}"#)],
        6 => &[("pay", pay), ("void", r#"{"reason": "bot", "restock": false}"#)],
        7 => &[("void", r#"{"reason": "bot"}"#)],
        _ => &[],
    };
    let (mut client, bearer) = (Client::try_connect(admin)?, format!("Bearer {ADMIN_TOKEN}"));
    steps.iter().try_for_each(|(step, body)| {
        let path = format!("/v1/orders/{order}/{step}");
        client.try_request("POST", &path, &[("Authorization", &bearer)], body).map(drop)
    })
}
