//! The workloads, and a worker that answers them from memory.

use std::ops::Range;
use std::sync::Arc;

use doorbuster::internals::{Handler, Listener, Node, Peer, RefusalLog, Session};

use crate::fixture::{self, NOW};

/// Requests in one read.
pub const DEPTH: usize = 16;

pub struct Workload {
    pub name: &'static str,
    /// Further lines of the sale's table.
    terms: &'static str,
    item_terms: &'static str,
    items: u64,
    is_sold_out: bool,
    logs_refusals: bool,
    request: fn(u64) -> Vec<u8>,
    status: &'static str,
    /// The most instructions that one request may take outside SHA-256: a few percent over what it
    /// does take, since the count varies a little with the hash seeds and the C library.
    pub budget: u64,
    /// Whether two workers must get through nearly twice as much as one.
    pub must_scale: bool,
}

const ORDER: Workload = Workload {
    name: "order",
    terms: "",
    item_terms: "",
    items: 1,
    is_sold_out: false,
    logs_refusals: false,
    request: fixture::purchase,
    status: "201",
    budget: 6600,
    must_scale: true,
};

const STATUS: Workload = Workload {
    name: "status-36",
    items: 36,
    request: |_| {
        b"GET /v1/sales/drop HTTP/1.1\r\nHost: shop.example\r\nAccept-Encoding: gzip, br\r\n\r\n"
            .into()
    },
    status: "200",
    budget: 2800,
    must_scale: false,
    ..ORDER
};

const REFUSAL: Workload =
    Workload { name: "refusal", is_sold_out: true, status: "409", budget: 4950, ..ORDER };

pub const WORKLOADS: [Workload; 8] = [
    ORDER,
    REFUSAL,
    Workload {
        name: "logged-refusal",
        logs_refusals: true,
        budget: 5150,
        must_scale: false,
        ..REFUSAL
    },
    Workload {
        name: "early-product",
        terms: "starts_at = 2027-01-15T08:30:00Z\ncurrency = 'USD'\n\
            early_access = [{ min_level = 0, starts_at = 2027-01-15T08:00:00Z }]\n\
            product = [{ id = 'court', per_user = 1 }]",
        item_terms: "product = 'court'",
        budget: 6750,
        must_scale: false,
        ..ORDER
    },
    Workload { name: "order-with-line", terms: "waitlist = 100", must_scale: false, ..ORDER },
    Workload {
        name: "draw-entry",
        terms: "draw = '30s'\nmax_entries = 5000000",
        status: "202",
        budget: 6950,
        ..ORDER
    },
    STATUS,
    Workload { name: "status-1000", items: 1000, budget: 3050, ..STATUS },
];

/// The units of a sale that sells out.
const SOLD_OUT_STOCK: u64 = 1024;

impl Workload {
    /// A server with room for `shoppers`, whose numbers are below that.
    pub fn open(&self, shoppers: u64, workers: usize) -> Arc<Node> {
        let stock = if self.is_sold_out { SOLD_OUT_STOCK } else { shoppers / self.items };
        let config = fixture::config_with(self.terms, self.item_terms, self.items, stock);
        let node = fixture::node_with(&config, workers, self.logs_refusals.then(refusal_log));
        if self.is_sold_out {
            let winners = ORDER.reads(shoppers..shoppers + stock);
            Worker::new(&node, 0).answer(&winners, &ORDER);
        }
        node
    }

    pub fn reads(&self, shoppers: Range<u64>) -> Vec<Vec<u8>> {
        let read = |first: u64| (first..).take(DEPTH).flat_map(self.request).collect();
        shoppers.step_by(DEPTH).map(read).collect()
    }
}

/// In cargo's target folder, where each run takes over from the last.
fn refusal_log() -> Arc<RefusalLog> {
    let folder = std::env::current_exe().expect("it has a path").with_file_name("refusals");
    Arc::new(RefusalLog::open(&folder, 16 << 20, (NOW, 0), [7; 16]).expect("room for a log"))
}

pub struct Worker {
    handler: Handler,
    session: Session,
}

impl Worker {
    pub fn new(node: &Arc<Node>, worker: usize) -> Self {
        let handler = Handler::new(node.clone(), Listener::Public { worker }).logging_refusals();
        Self { handler, session: Session::new(Peer::LOCAL_PROXY) }
    }

    /// Each read is a turn. Its replies are dropped without waiting for the journal.
    pub fn answer(&mut self, reads: &[Vec<u8>], workload: &Workload) {
        for mut read in reads.iter().map(Vec::as_slice) {
            self.handler.begin_turn(NOW);
            while !read.is_empty() || self.session.is_backlogged() {
                self.session.receive(std::mem::take(&mut read), &mut self.handler);
                let replies = self.session.sendable(u64::MAX);
                assert_eq!(&replies[9..12], workload.status.as_bytes());
                let length = replies.len();
                self.session.sent(length);
            }
        }
    }
}
