//! The work of a server's threads, done by calls.

use std::sync::Arc;

use super::NODES;
use super::node::{Asker, Gated, Link, Server, index_of};
use super::shoppers::{self, Answer, Request};
use super::world::{Event, Input, Statement, World};
use crate::clock::Millis;
use crate::cluster::{PROBE_INTERVAL_MS, PROBE_PATIENCE_MS, Probe, ProbeOutcome, Reply, View};
use crate::sale::{Refusal, RequestContext};
use crate::simulation::Kept;

const TICK_MS: u64 = 100;
/// A slow reply from the database can hide a clock that is a little beyond the limit.
const FAR_SKEW_MS: u64 = 2000;

/// One server, while it takes one input.
struct Turn<'a> {
    world: &'a mut World,
    server: &'a mut Server,
    index: usize,
    /// By its own clock.
    now: Millis,
}

impl World {
    pub fn deliver(&mut self, index: usize, input: Input) -> Kept {
        let mut server = self.nodes[index].server.take().expect("it is running");
        let now = self.nodes[index].clock.read(self.now);
        let mut turn = Turn { world: self, server: &mut server, index, now };
        turn.take(input)?;
        turn.release_replies()?;
        turn.pass_on()?;
        turn.start_work();
        turn.check_that_it_alone_decides()?;
        let has_exited = server.is_draining
            && !server.machine.is_leading()
            && server.gated.is_empty()
            && server.outbox.is_empty();
        self.nodes[index].server = Some(server);
        if has_exited {
            self.end_process(index);
        }
        Ok(())
    }
}

impl Turn<'_> {
    fn take(&mut self, input: Input) -> Kept {
        let Self { world, server, index, now } = self;
        let (index, now) = (*index, *now);
        match input {
            Input::Alarm => {}
            Input::Tick => {
                server.housekeeping.step(&server.role, now);
                server.archiver.step(world, &server.role, now)?;
                world.tell(index, TICK_MS, Input::Tick);
                self.probe();
            }
            Input::QueryDone(reply) => {
                server.queries.is_busy = false;
                match &reply {
                    Err(_) => {
                        (server.queries.generation, world.database.locks[index]) = (None, None)
                    }
                    Ok(Reply::Snapshot(snapshot)) if !snapshot.has_frame_read => {
                        let is_moved =
                            server.role.catalog.journal().durable() < world.database.moved_up_to;
                        world.note(match is_moved {
                            true => "a follower is overtaken by a move",
                            false => "a follower finds its last frame erased",
                        });
                    }
                    Ok(Reply::Claim { won: false, .. }) => world.note("a claim loses"),
                    Ok(Reply::Claim { won: true, .. }) => world.nodes[index].claimed_at = world.now,
                    Ok(Reply::Beat(Some(beat))) if beat.followers_reach_leader == Some(false) => {
                        promise!(world.was_out_of_reach(index), "a leader gives way needlessly");
                        world.note("a leader gives way");
                    }
                    Ok(Reply::Beat(None)) => world.note("a beat is refused"),
                    Ok(_) => {}
                }
                let outcome = server.machine.query_done(reply, now);
                outcome.map_err(|error| format!("node {index} exits: {error}"))?;
            }
            Input::AppendDone(append, stored) => {
                server.appends.is_busy = false;
                match stored {
                    Ok(true) => {}
                    Ok(false) => world.note("the fence stops an append"),
                    Err(_) => {
                        server.appends.generation = None;
                        world.note("an append is in doubt");
                    }
                }
                server.machine.append_done(append, stored, now);
            }
            Input::ChoreDone(chore) => {
                chore.run(now);
                server.machine.chore_done(&chore);
            }
            Input::ProbeDone(probe) => server.machine.probe_done(&probe, now),
            Input::Request(request, asker) => self.serve(request, asker)?,
            Input::Relayed { ticket, answer } => {
                server.link.arrived.insert(ticket, answer);
            }
            Input::LinkClosed { peer } => {
                if server.role.leader_address().map(index_of) == Some(peer) {
                    server.outbox.connection_lost(now);
                    server.link = Link::default();
                }
            }
            Input::Terminate => {
                server.is_draining = true;
                server.machine.stop(now);
            }
        }
        Ok(())
    }

    /// Without a safeguard, it is the harm to shoppers that has to show.
    fn check_that_it_alone_decides(&self) -> Kept {
        if self.world.sabotage.is_none() && self.server.role.view(self.now) == View::Own {
            let rival = (0..NODES).find(|&other| self.world.view_of(other) == Some(View::Own));
            promise!(rival.is_none(), "two nodes answer from their own state at once");
        }
        Ok(())
    }

    fn serve(&mut self, request: Request, asker: Asker) -> Kept {
        let (role, mut context) = (&self.server.role, RequestContext::new(self.now, 0));
        if self.server.is_draining {
            if let Asker::Node { index, .. } = asker {
                self.world.tell(index, 1, Input::LinkClosed { peer: self.index });
            }
            return Ok(());
        }
        self.server.requests_answered += 1;
        let view = role.view(self.now);
        match shoppers::answer(request, &role.catalog, view, &mut context) {
            Some(answer) => {
                let skew_ms = self.now.abs_diff(self.world.now);
                promise!(skew_ms < FAR_SKEW_MS, "a node answered with its clock {skew_ms} ms out");
                if let (View::Replica, Answer::Refused(Refusal::SoldOut { .. })) = (view, &answer) {
                    self.world.note("a follower says sold_out");
                }
                self.server.gated.push(Gated { seq: context.gate, asker, request, answer });
            }
            None if matches!(asker, Asker::Client) && role.can_pass_on(self.now) => {
                self.server.outbox.push(request, self.now);
            }
            None => self.reply(asker, request, Answer::Unavailable)?,
        }
        Ok(())
    }

    fn release_replies(&mut self) -> Kept {
        let server = &mut *self.server;
        let mut must_give_up = server.role.has_lapsed(self.now);
        if let Some(role) = server.machine.take_new_role() {
            must_give_up |= !Arc::ptr_eq(&role.catalog, &server.role.catalog);
            server.role = role;
        }
        let durable = server.role.catalog.journal().durable();
        for gated in std::mem::take(&mut server.gated) {
            if must_give_up {
                self.reply(gated.asker, gated.request, Answer::Unavailable)?;
            } else if gated.seq <= durable {
                self.reply(gated.asker, gated.request, gated.answer)?;
            } else {
                self.server.gated.push(gated);
            }
        }
        Ok(())
    }

    fn reply(&mut self, asker: Asker, request: Request, answer: Answer) -> Kept {
        let world = &mut *self.world;
        match asker {
            Asker::Node { index, .. } if world.is_cut(self.index, index) => {}
            Asker::Node { index, life, ticket } => {
                world.plan(1, Event::At { index, life, input: Input::Relayed { ticket, answer } });
            }
            Asker::Client => {
                world.failed_requests[self.index] +=
                    u32::from(matches!(answer, Answer::Unavailable));
                // A winner who asks again at once is the one that a stale copy would turn away.
                if let Some(again) = world.shoppers.hear(request, &answer, &world.database)? {
                    for soon_ms in [1, 10, 200] {
                        let after_ms = world.rng.u64(..soon_ms);
                        world.ask_any_node(again, after_ms);
                    }
                }
            }
        }
        Ok(())
    }

    fn pass_on(&mut self) -> Kept {
        let Server { outbox, link, role, tickets, .. } = &mut *self.server;
        if outbox.is_empty() {
            return Ok(());
        }
        let (leader, mut answered) = (role.leader_address(), Vec::new());
        if outbox.set_leader(leader) {
            *link = Link::default();
        }
        while let Some(answer) = link.awaited.front().and_then(|first| link.arrived.remove(first)) {
            link.awaited.pop_front();
            match answer {
                Answer::Unavailable => outbox.declined(self.now),
                answer => answered.push((outbox.answered().expect("it was sent"), answer)),
            }
        }
        if outbox.expire(self.now, |request| answered.push((request, Answer::Unavailable))) {
            *link = Link::default();
        }
        while let Some((&request, peer)) = outbox.next_to_send(self.now).zip(leader.map(index_of)) {
            *tickets += 1;
            link.awaited.push_back(*tickets);
            let (index, world) = (self.index, &mut *self.world);
            let asker = Asker::Node { index, life: world.nodes[index].life, ticket: *tickets };
            if world.is_cut(index, peer) {
                continue;
            } else if peer == index || world.nodes[peer].server.is_some() {
                world.tell(peer, 1, Input::Request(request, asker));
            } else {
                world.tell(index, 1, Input::LinkClosed { peer });
            }
        }
        let mut answered = answered.into_iter();
        answered.try_for_each(|(request, answer)| self.reply(Asker::Client, request, answer))
    }

    fn probe(&mut self) {
        let (world, server) = (&mut *self.world, &mut *self.server);
        let is_due = |_: &_| world.now >= server.next_probe_at;
        let Some(leader) = server.machine.leader_to_probe().filter(is_due) else { return };
        let (peer, node) = (index_of(leader), &world.nodes[index_of(leader)]);
        let reached = node.server.as_ref().is_some_and(|server| server.role.name() == "leader")
            && node.frozen_until < world.now + PROBE_PATIENCE_MS
            && !world.is_cut(self.index, peer)
            && !world.is_cut(peer, self.index);
        let after_ms = if reached { 2 } else { PROBE_PATIENCE_MS };
        server.next_probe_at = world.now + after_ms + PROBE_INTERVAL_MS;
        let outcome = if reached { ProbeOutcome::Reached } else { ProbeOutcome::Missed };
        let probe = Probe { leader, outcome, requests_answered: server.requests_answered };
        world.tell(self.index, after_ms, Input::ProbeDone(probe));
    }

    fn start_work(&mut self) {
        let (world, server, index) = (&mut *self.world, &mut *self.server, self.index);
        if let Some(chore) = server.machine.next_chore() {
            let after_ms = world.rng.u64(..10);
            world.tell(index, after_ms, Input::ChoreDone(chore));
        }
        if !server.appends.is_busy
            && let Some(append) = server.machine.next_append(self.now)
        {
            world.send(index, Statement::Append(append), &mut server.appends);
        }
        if server.queries.is_busy {
            return;
        }
        if let Some(query) = server.machine.next_query(self.now) {
            return world.send(index, Statement::Query(query), &mut server.queries);
        }
        let after_ms = server.machine.next_query_at() - self.now;
        if server.alarm <= world.now || world.now + after_ms < server.alarm {
            server.alarm = world.now + after_ms;
            world.tell(index, after_ms, Input::Alarm);
        }
    }
}
