//! One thread's way into the API, with the scratch space that spares it allocations.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::BytesMut;
use crossbeam_utils::CachePadded;

use super::exchange::Exchange;
use super::order_json::OrderWriter;
use super::problem::Problem;
use super::{Node, Role, admin, shopper};
use crate::auth::TokenScratch;
use crate::clock::Millis;
use crate::event::Seq;
use crate::http::{Fault, HttpDate, Manner, Reply, Request};
use crate::journal::Journal;
use crate::metrics::WorkerMetrics;
use crate::sale::Call;

const PUBLIC_BODY_BYTES: usize = 16 << 10;
const ADMIN_BODY_BYTES: usize = 1 << 20;
/// A scratch body that one large reply has grown past this is let go.
const KEPT_BODY_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    Public { worker: usize },
    Admin,
}

pub enum Handled {
    /// The reply is written, and may leave once the event `gate` is durable.
    Replied { gate: Seq },
}

pub struct Handler {
    node: Arc<Node>,
    role: Arc<Role>,
    listener: Listener,
    metrics: Arc<CachePadded<WorkerMetrics>>,
    now: Millis,
    date: HttpDate,
    token: TokenScratch,
    orders: OrderWriter,
    body: Vec<u8>,
}

impl Handler {
    pub fn new(node: Arc<Node>, listener: Listener) -> Self {
        let metrics = match listener {
            Listener::Public { worker } => node.metrics.workers[worker].clone(),
            // Counted nowhere, so that a dashboard's polling does not show up as shoppers.
            Listener::Admin => Arc::default(),
        };
        let (date, token, orders, body) = Default::default();
        Self {
            role: node.role.load_full(),
            node,
            listener,
            metrics,
            now: 0,
            date,
            token,
            orders,
            body,
        }
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn journal(&self) -> &Journal {
        self.role.catalog.journal()
    }

    pub fn metrics(&self) -> &WorkerMetrics {
        &self.metrics
    }

    /// Sets the time for the requests that follow.
    pub fn begin_turn(&mut self, now: Millis) {
        self.now = now;
        self.date.set(now);
    }

    pub fn body_limit(&self, _head: &Request<'_>) -> usize {
        if self.listener == Listener::Admin { ADMIN_BODY_BYTES } else { PUBLIC_BODY_BYTES }
    }

    pub fn handle(&mut self, request: &Request<'_>, peer: IpAddr, out: &mut BytesMut) -> Handled {
        let (shard, common_headers) = match self.listener {
            Listener::Public { worker } => (worker, self.node.cors.headers_for(request)),
            Listener::Admin => (0, &b""[..]),
        };
        let mut exchange = Exchange {
            node: &self.node,
            role: &self.role,
            request,
            peer,
            call: Call::new(self.now, shard),
            metrics: &self.metrics,
            orders: &mut self.orders,
            body: &mut self.body,
            reply: Reply { out, date: &self.date, manner: request.manner, common_headers },
        };
        let answer = match self.listener {
            Listener::Public { .. } => shopper::answer(&mut exchange, &mut self.token),
            Listener::Admin => admin::answer(&mut exchange),
        };
        let outcome = answer.unwrap_or_else(|problem| {
            problem.send(exchange.body, &mut exchange.reply);
            problem.outcome
        });
        let gate = exchange.call.gate;
        self.metrics.outcomes[outcome as usize].add_one();
        self.body.clear();
        self.body.shrink_to(KEPT_BODY_BYTES);
        Handled::Replied { gate }
    }

    /// Writes the reply to a request that could not be read.
    pub fn refuse(&mut self, fault: Fault, out: &mut BytesMut) {
        self.send_problem(&fault.into(), Manner::LAST_WORD, out);
    }

    fn send_problem(&mut self, problem: &Problem, manner: Manner, out: &mut BytesMut) {
        problem.send(
            &mut self.body,
            &mut Reply { out, date: &self.date, manner, common_headers: b"" },
        );
        self.body.clear();
        self.metrics.outcomes[problem.outcome as usize].add_one();
    }
}
