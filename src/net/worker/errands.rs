//! What a worker has others do: the cluster's leader, the threads for slow work, the admin thread.

use std::sync::Arc;

use super::Worker;
use crate::net::Session;
use crate::net::handle::Mail;
use crate::net::session::Errand;
use crate::net::slow::Job;

impl Worker {
    /// The connection has sent all its output, and stays parked until the errand is done.
    pub(super) fn run_errand(&mut self, slot: usize) {
        let session = &mut self.connections[slot].session;
        match session.errand.take().expect("only a session with an errand asks for this") {
            Errand::AskLeader(request) => {
                let link = &mut self.links[usize::from(!request.changes_order)];
                link.ask(slot, request.bytes, self.scratch.now());
            }
            Errand::SlowWork(lane) => {
                let session = Box::new(std::mem::replace(session, Session::new(session.peer)));
                let job = Job { slot, session, worker: self.handle.clone() };
                self.slow_queues.send(self.scratch.handler.node(), lane, job);
            }
            Errand::MoveToAdminThread => {
                let mut connection = self.remove(slot);
                if let Some(admin) = &self.colleagues.admin
                    && connection.stream.socket.deregister(self.poll.registry()).is_ok()
                {
                    admin.post(Mail::Connection(Box::new(connection)));
                }
            }
        }
    }

    pub(super) fn take_mail(&mut self) {
        let mail = std::mem::take(&mut *self.handle.mail.lock());
        for item in mail {
            match item {
                Mail::Session { slot, mut session, catalog } => {
                    let (now, handler) = (self.scratch.now(), &mut self.scratch.handler);
                    // These passed it by while it was away.
                    let role = handler.role();
                    if !Arc::ptr_eq(&catalog, &role.catalog) || role.has_lapsed(now) {
                        session.abandon_gated(handler);
                    }
                    let stand_in = std::mem::replace(&mut self.connections[slot].session, *session);
                    if stand_in.is_ending() {
                        self.connections[slot].drain();
                    }
                    self.wanting_turn.push(slot);
                }
                Mail::Connection(connection) => {
                    self.limits.connections.force();
                    self.insert(*connection);
                }
            }
        }
    }

    /// Their sequence numbers mean nothing in the journal that takes the old one's place.
    pub(super) fn abandon_gated(&mut self) {
        for (_, connection) in &mut self.connections {
            connection.session.abandon_gated(&mut self.scratch.handler);
        }
        self.wanting_turn.extend(self.wanting_journal.drain(..).map(|(slot, _)| slot));
    }

    pub(super) fn exchange_with_leader(&mut self) {
        let (now, handler) = (self.scratch.now(), &mut self.scratch.handler);
        let leader = handler.role().leader_address();
        for link in &mut self.links {
            link.exchange(leader, self.poll.registry(), now, |slot, reply| {
                self.connections[slot].session.relay(reply, handler);
                self.wanting_turn.push(slot);
            });
        }
    }
}
