//! One thread's way into the API, with the scratch space that spares it allocations.

use std::sync::Arc;

use bytes::BytesMut;
use crossbeam_utils::CachePadded;

use super::exchange::{Exchange, Served};
use super::reply::order_json::OrderWriter;
use super::reply::outcome::Outcome;
use super::reply::problem::Problem;
use super::shopper::prepare::{self, Prepared, PreparedBatch};
use super::slow::TurnBudget;
use super::{Lane, Node, Role, Settings, Streamed, admin, shopper};
use crate::auth::TokenScratch;
use crate::clock::Millis;
use crate::cluster::CurrentRole;
use crate::cluster::passing_on::{self, Forged, Origin};
use crate::event::Seq;
use crate::guard::Peer;
use crate::http::{Fault, HttpDate, Method, Reply, ReplyOptions, Request};
use crate::journal::Journal;
use crate::metrics::WorkerMetrics;
use crate::refusals::Recorder;
use crate::sale::RequestContext;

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
    /// The same for its first part.
    Started { gate: Seq, rest: Box<Streamed> },
    /// Nothing is written in any of these. The request is for another node.
    PassOn(PassedOn),
    /// It is for a thread for slow work.
    Slow(Lane),
    /// It shows that the connection is another node's link for its admin listener.
    ForAdminThread,
}

#[derive(Default)]
pub struct PassedOn {
    /// What asks another node for the reply.
    pub bytes: Vec<u8>,
    /// Whether it buys, pays, cancels or refunds, and so must not queue behind a read or an edit.
    pub changes_order: bool,
}

pub struct Handler {
    node: Arc<Node>,
    settings: Arc<Settings>,
    current: CurrentRole,
    listener: Listener,
    metrics: Arc<CachePadded<WorkerMetrics>>,
    now: Millis,
    date: HttpDate,
    token: TokenScratch,
    orders: OrderWriter,
    refusals: Option<Recorder>,
    body: Vec<u8>,
    budget: TurnBudget,
}

impl Handler {
    /// One that answers everything itself.
    pub fn new(node: Arc<Node>, listener: Listener) -> Self {
        let metrics = match listener {
            Listener::Public { worker } => node.metrics.workers[worker].clone(),
            Listener::Admin => node.metrics.unreported.clone(),
        };
        let (date, token, orders, body, budget) = Default::default();
        let (current, settings) = (CurrentRole::new(&node.role), node.settings());
        Self {
            refusals: None,
            node,
            settings,
            current,
            listener,
            metrics,
            now: 0,
            date,
            token,
            orders,
            body,
            budget,
        }
    }

    /// One for an event loop, which leaves slow work to others.
    pub fn for_worker(node: Arc<Node>, listener: Listener) -> Self {
        Self { budget: TurnBudget::limited(), ..Self::new(node, listener) }.logging_refusals()
    }

    /// The log keeps a buffer for it for good, so this is not for a handler that is made for one job.
    pub fn logging_refusals(self) -> Self {
        let log = self.node.refusals.as_ref().filter(|_| self.listener != Listener::Admin);
        Self { refusals: log.map(|log| log.recorder()), ..self }
    }

    pub fn for_lane(node: Arc<Node>, lane: Lane) -> Self {
        let metrics = match lane {
            Lane::Public => node.metrics.public_reads.clone(),
            Lane::Tokens => node.metrics.tokens.clone(),
            _ => return Self::new(node, Listener::Admin),
        };
        Self { metrics, ..Self::new(node, Listener::Public { worker: 0 }) }
    }

    pub fn does_slow_work(&self) -> bool {
        !self.budget.is_limited()
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn journal(&self) -> &Journal {
        self.current.role.catalog.journal()
    }

    pub fn metrics(&self) -> &WorkerMetrics {
        &self.metrics
    }

    pub fn role(&self) -> &Role {
        &self.current.role
    }

    /// Sets the time for the requests that follow. Returns whether the replies that wait for the
    /// journal must be given up: it has been dropped, or has stalled for too long.
    pub fn begin_turn(&mut self, now: Millis) -> bool {
        self.now = now;
        self.date.set(now);
        self.budget.refill();
        self.node.refresh(&mut self.settings);
        self.current.refresh(&self.node.role, now)
    }

    /// Call it after each read.
    pub fn check_view(&mut self) {
        self.current.check_view(&self.node.clock);
    }

    pub fn body_limit(&self, head: &Request<'_>) -> usize {
        let for_admin = self.listener == Listener::Admin
            || matches!(
                passing_on::origin(&self.current.role, head),
                Ok(Some(Origin { admin: true, .. }))
            );
        if for_admin { ADMIN_BODY_BYTES } else { PUBLIC_BODY_BYTES }
    }

    /// Adds an entry to `batch` for each of `requests`, to be given to [`Self::handle`].
    pub fn prepare<'a>(
        &mut self,
        requests: impl Iterator<Item = Option<&'a Request<'a>>>,
        batch: &mut PreparedBatch<'a>,
    ) {
        let is_public = self.listener != Listener::Admin;
        let requests = requests.map(|request| request.filter(|_| is_public));
        prepare::route_and_check_tokens(
            requests,
            &self.settings.verifier,
            self.now,
            &mut self.token,
            batch,
        );
        prepare::prefetch(batch, &self.current.role.catalog);
    }

    pub fn handle(
        &mut self,
        request: &Request<'_>,
        prepared: &Prepared<'_>,
        peer: &Peer,
        out: &mut BytesMut,
    ) -> Handled {
        let passed_on = passing_on::origin(&self.current.role, request);
        let direct = Origin { admin: self.listener == Listener::Admin, client: peer.address };
        let origin = passed_on.unwrap_or(None).unwrap_or(direct);
        // The node that passed a request on has already found its client.
        let is_proxy = peer.is_proxy && passed_on == Ok(None);
        let peer = Peer { address: origin.client, is_proxy, ..*peer };
        let shard = if let Listener::Public { worker } = self.listener { worker } else { 0 };
        let common_headers =
            if origin.admin { b"" } else { self.settings.cors.headers_for(request) };
        let mut exchange = Exchange {
            node: &self.node,
            settings: &self.settings,
            role: &self.current.role,
            view: self.current.view,
            request,
            claims: &prepared.claims,
            peer,
            context: RequestContext::new(self.now, shard),
            metrics: &self.metrics,
            orders: &mut self.orders,
            refusals: &mut self.refusals,
            body: &mut self.body,
            reply: Reply {
                out,
                date: &self.date,
                reply_options: request.reply_options,
                common_headers,
            },
            rest: None,
            budget: &self.budget,
            was_passed_on: passed_on != Ok(None),
        };
        let served = match passed_on {
            Err(Forged) => Err(Outcome::Unauthorized.into()),
            Ok(_) if origin.admin && !direct.admin && self.budget.is_limited() => {
                return Handled::ForAdminThread;
            }
            Ok(_) if origin.admin => admin::answer(&mut exchange),
            Ok(_) => shopper::answer(&mut exchange, prepared.route),
        };
        let gate = exchange.context.gate;
        let handled = match served {
            Ok(Served::Here(outcome)) => {
                self.metrics.outcomes[outcome as usize].add_one();
                exchange
                    .rest
                    .map_or(Handled::Replied { gate }, |rest| Handled::Started { gate, rest })
            }
            Ok(Served::Elsewhere) => pass_on(&mut exchange, origin),
            Ok(Served::Slow(lane)) => Handled::Slow(lane),
            Err(problem) => {
                send_problem_of(&mut exchange, &problem);
                if problem.outcome == Outcome::Archived {
                    // Until then, a crash could bring the sale back.
                    Handled::Replied { gate: gate.max(exchange.role.catalog.last_tombstone()) }
                } else {
                    Handled::Replied { gate }
                }
            }
        };
        self.clear_body();
        handled
    }

    /// Writes the next part of a reply. `None` if its catalog has been dropped meanwhile.
    pub fn go_on(&mut self, mut rest: Box<Streamed>, out: &mut BytesMut) -> Option<Handled> {
        Arc::ptr_eq(&rest.catalog, &self.current.role.catalog).then(|| {
            let mut context = RequestContext::new(self.now, 0);
            let has_more = rest.write_next(&mut self.body, &mut context, out);
            self.clear_body();
            let gate = context.gate;
            if has_more { Handled::Started { gate, rest } } else { Handled::Replied { gate } }
        })
    }

    #[inline]
    fn clear_body(&mut self) {
        self.body.clear();
        self.body.shrink_to(KEPT_BODY_BYTES);
    }

    /// Writes the reply to a request whose outcome this node will never learn.
    pub fn give_up(&mut self, reply_options: ReplyOptions, out: &mut BytesMut) {
        self.send_problem(&Outcome::Unavailable.into(), reply_options, out);
    }

    /// Writes the reply to a request that could not be read. `unread` is what came of it.
    pub fn refuse(&mut self, fault: Fault, unread: &[u8], out: &mut BytesMut) {
        let reply_options =
            ReplyOptions { head_only: unread.starts_with(b"HEAD "), ..ReplyOptions::CLOSING };
        self.send_problem(&fault.into(), reply_options, out);
    }

    fn send_problem(&mut self, problem: &Problem, reply_options: ReplyOptions, out: &mut BytesMut) {
        problem.send(
            &mut self.body,
            &mut Reply { out, date: &self.date, reply_options, common_headers: b"" },
        );
        self.body.clear();
        self.metrics.outcomes[problem.outcome as usize].add_one();
    }
}

#[inline(never)]
fn pass_on(exchange: &mut Exchange<'_>, origin: Origin) -> Handled {
    let Exchange { node, settings, role, request, peer, was_passed_on, .. } = *exchange;
    let origin = Origin { client: node.client_address(settings, peer, request), ..origin };
    // Passing a request on twice could send it round in a circle.
    if !was_passed_on
        && let Some(bytes) = passing_on::encode(role, request, origin, exchange.context.now)
    {
        let is_about_orders =
            request.path.starts_with("/v1/orders/") || request.path.ends_with("/orders");
        let changes_order = request.method == Method::Post && is_about_orders;
        return Handled::PassOn(PassedOn { bytes, changes_order });
    }
    send_problem_of(exchange, &Outcome::Unavailable.into());
    Handled::Replied { gate: 0 }
}

#[inline]
fn send_problem_of(exchange: &mut Exchange<'_>, problem: &Problem) {
    problem.send(exchange.body, &mut exchange.reply);
    exchange.metrics.outcomes[problem.outcome as usize].add_one();
}
