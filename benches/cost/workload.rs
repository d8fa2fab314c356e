//! The workloads, and a worker that answers them from memory.

use std::ops::Range;
use std::sync::Arc;

use doorbuster::internals::{Handler, Listener, Node, Peer, Session};

use crate::fixture::{self, NOW};

/// Requests in one read.
pub const DEPTH: usize = 16;

pub struct Workload {
    pub name: &'static str,
    /// Further lines of the sale's table.
    terms: &'static str,
    items: u64,
    is_sold_out: bool,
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
    items: 1,
    is_sold_out: false,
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

pub const WORKLOADS: [Workload; 6] = [
    ORDER,
    Workload { name: "refusal", is_sold_out: true, status: "409", budget: 4950, ..ORDER },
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
        let node = fixture::node(&fixture::config_with(self.terms, self.items, stock), workers);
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

pub struct Worker {
    handler: Handler,
    session: Session,
}

impl Worker {
    pub fn new(node: &Arc<Node>, worker: usize) -> Self {
        let handler = Handler::new(node.clone(), Listener::Public { worker });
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
