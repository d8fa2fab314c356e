//! Shoppers behind a round-robin balancer, who retry until they are answered and remember it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::support::{Client, Response, token, wait_until};

const LANES: usize = 12;

/// One purchase. Each shopper makes two under different keys, and may win only one.
pub struct Told {
    pub user: String,
    pub status: u16,
    /// The order's id, or the error's code.
    pub detail: String,
}

#[derive(Default)]
struct Shared {
    addresses: Mutex<Vec<SocketAddr>>,
    reply_timeout: Duration,
    turn: AtomicUsize,
    next_attempt: AtomicU64,
    stopping: AtomicBool,
    told: Mutex<Vec<Told>>,
    /// When the latest request that made an order was sent.
    last_sale_asked: Mutex<Option<Instant>>,
    last_sale_told: Mutex<Option<Instant>>,
    longest_gap: Mutex<Duration>,
    /// The requests that got a 503, or nothing.
    failures: AtomicUsize,
}

pub struct Crowd {
    shared: Arc<Shared>,
    lanes: Vec<JoinHandle<()>>,
}

impl Crowd {
    pub fn arrive(addresses: Vec<SocketAddr>, reply_timeout: Duration) -> Self {
        let shared =
            Arc::new(Shared { addresses: addresses.into(), reply_timeout, ..Shared::default() });
        let lane = |_| {
            let shared = shared.clone();
            std::thread::spawn(move || shared.keep_buying())
        };
        Self { lanes: (0..LANES).map(lane).collect(), shared }
    }

    pub fn balance_over(&self, addresses: Vec<SocketAddr>) {
        *self.shared.addresses.lock().unwrap() = addresses;
    }

    /// Waits for a new order, and says how long that took. Then lets a few more be made.
    pub fn wait_for_sales(&self) -> Duration {
        let since = Instant::now();
        wait_until("selling resumes", || {
            *self.shared.last_sale_asked.lock().unwrap() > Some(since)
        });
        let (gap, enough) = (since.elapsed(), self.count(|told| told.status == 201) + 100);
        wait_until("selling goes on", || self.count(|told| told.status == 201) >= enough);
        gap
    }

    /// The longest time between two new orders since this was last called.
    pub fn take_longest_gap(&self) -> Duration {
        std::mem::take(&mut self.shared.longest_gap.lock().unwrap())
    }

    pub fn failures(&self) -> usize {
        self.shared.failures.load(SeqCst)
    }

    pub fn count(&self, matches: impl Fn(&Told) -> bool) -> usize {
        self.shared.told.lock().unwrap().iter().filter(|told| matches(told)).count()
    }

    /// Every purchase that was begun is seen through first.
    pub fn leave(mut self) -> Vec<Told> {
        self.shared.stopping.store(true, SeqCst);
        self.lanes.drain(..).for_each(|lane| lane.join().unwrap());
        std::mem::take(&mut self.shared.told.lock().unwrap())
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.shared.stopping.store(true, SeqCst);
    }
}

impl Shared {
    fn keep_buying(&self) {
        let mut connections = HashMap::new();
        while !self.stopping.load(SeqCst) {
            let attempt = self.next_attempt.fetch_add(1, SeqCst);
            let (user, mut answer) = (format!("shopper-{}", attempt / 2), None);
            wait_until("a purchase is answered", || {
                let asked = Instant::now();
                answer = self.try_once(&mut connections, &user, attempt);
                if answer.as_ref().is_some_and(|answer| answer.status == 201) {
                    self.note_sale(asked);
                }
                let is_answered = answer.as_ref().is_some_and(|answer| answer.status != 503);
                self.failures.fetch_add(usize::from(!is_answered), SeqCst);
                is_answered
            });
            let (status, json) = answer.map(|answer| (answer.status, answer.json())).unwrap();
            let detail = json["id"].as_str().or(json["error"].as_str()).unwrap().to_owned();
            self.told.lock().unwrap().push(Told { user, status, detail });
        }
    }

    fn note_sale(&self, asked: Instant) {
        let mut last_asked = self.last_sale_asked.lock().unwrap();
        *last_asked = Some(asked).max(*last_asked);
        let before = self.last_sale_told.lock().unwrap().replace(Instant::now());
        let mut longest = self.longest_gap.lock().unwrap();
        *longest = before.map(|told| told.elapsed()).unwrap_or_default().max(*longest);
    }

    fn try_once(
        &self,
        connections: &mut HashMap<SocketAddr, Client>,
        user: &str,
        key: u64,
    ) -> Option<Response> {
        let addresses = self.addresses.lock().unwrap().clone();
        let address = addresses[self.turn.fetch_add(1, SeqCst) % addresses.len()];
        let mut client =
            connections.remove(&address).or_else(|| Client::try_connect(address).ok())?;
        client.stream().set_read_timeout(Some(self.reply_timeout)).unwrap();
        let (bearer, key) = (format!("Bearer {}", token(user)), key.to_string());
        let headers = [("Authorization", &*bearer), ("Idempotency-Key", &*key)];
        let response = client.try_request("POST", "/v1/sales/drop/orders", &headers, "").ok()?;
        connections.insert(address, client);
        Some(response)
    }
}
