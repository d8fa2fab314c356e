//! One client's requests and replies as bytes, apart from its socket.

use bytes::{Buf, BytesMut};

use super::batch::{self, Arrival, REQUESTS_PER_TURN};
use crate::api::{Handled, Handler, Lane, PassedOn, Prepared, Streamed};
use crate::event::Seq;
use crate::guard::Peer;
use crate::http::{Fault, Framing, ReplyOptions, Request};

/// No further request is answered while this much output waits.
const OUTPUT_HIGH_WATER: usize = 64 << 10;

pub struct Session {
    pub(super) peer: Peer,
    /// Received and not yet answered. It has no allocation while it is empty.
    input: BytesMut,
    pub(super) framing: Framing,
    /// Whether `input` may hold whole requests.
    backlogged: bool,
    pub(super) output: BytesMut,
    gate: Option<Gate>,
    /// Set while the leader's reply is awaited. Later requests wait their turn behind it.
    passed_on: Option<ReplyOptions>,
    /// What must be done elsewhere before the session can go on, until the worker takes it.
    pub(super) errand: Option<Errand>,
    /// The rest of a long reply.
    rest: Option<Box<Streamed>>,
    /// No further request will be answered.
    ending: bool,
    /// Replies written since the worker last asked.
    pub(super) replies: u32,
}

pub(super) enum Errand {
    AskLeader(PassedOn),
    /// The session itself goes to the lane's thread, for one request or one part of a reply.
    SlowWork(Lane),
    /// The whole connection goes there, for good.
    MoveToAdminThread,
}

/// Output from `offset` on stays put until the event `seq` is durable. Holding back everything
/// behind it too is what keeps pipelined replies in order.
#[derive(Clone, Copy)]
struct Gate {
    offset: usize,
    seq: Seq,
    /// Whether the start of the reply that it holds back may have been sent.
    is_mid_reply: bool,
}

impl Session {
    pub fn new(peer: Peer) -> Self {
        let (input, framing, output) = Default::default();
        Self {
            peer,
            input,
            framing,
            backlogged: false,
            output,
            gate: None,
            passed_on: None,
            errand: None,
            rest: None,
            ending: false,
            replies: 0,
        }
    }

    /// Answers the whole requests in what was left over plus `received`, and keeps the rest.
    pub fn receive(&mut self, received: &[u8], handler: &mut Handler) {
        self.answer(received, REQUESTS_PER_TURN, handler);
    }

    /// Does what [`Errand::SlowWork`] asked for.
    pub fn do_slow_work(&mut self, handler: &mut Handler) {
        assert!(handler.does_slow_work());
        let Some(rest) = self.rest.take() else { return self.answer(&[], 1, handler) };
        let (offset, options) = (self.output.len(), rest.options);
        match handler.go_on(rest, &mut self.output) {
            Some(handled) => {
                self.follow(handled, offset, options, handler);
                self.gate.iter_mut().for_each(|gate| gate.is_mid_reply = true);
            }
            None => self.end(),
        }
    }

    fn answer(&mut self, received: &[u8], most: usize, handler: &mut Handler) {
        let mut input = std::mem::take(&mut self.input);
        let has_leftover = !input.is_empty();
        if has_leftover {
            input.extend_from_slice(received);
        }
        self.backlogged = false;
        let mut arrival = [Arrival::new(0, if has_leftover { &input } else { received }, most)];
        batch::answer(&mut arrival, self, handler);
        match arrival[0].unread {
            unread if !has_leftover => self.keep(unread),
            [] => {}
            unread => {
                input.advance(input.len() - unread.len());
                self.input = input;
                self.compact();
            }
        }
    }

    /// Holds on to what a batch has left unanswered.
    pub(super) fn keep(&mut self, unread: &[u8]) {
        if !unread.is_empty() {
            self.input.extend_from_slice(unread);
            self.compact();
        }
    }

    fn compact(&mut self) {
        if !self.ending
            && let Some(shorter) = self.framing.compact(&self.input)
        {
            self.input = BytesMut::from(&shorter[..]);
        }
    }

    /// Where the answer is no, the next request is left for a later turn.
    #[inline]
    pub(super) fn is_ready_for_next(&mut self, has_room: bool) -> bool {
        if self.ending {
            return false;
        }
        let is_waiting = self.passed_on.is_some() || self.rest.is_some();
        if !has_room || is_waiting || self.output.len() >= OUTPUT_HIGH_WATER {
            self.leave_for_later();
            return false;
        }
        true
    }

    fn leave_for_later(&mut self) {
        // The framing has run ahead, to the end of the batch.
        (self.backlogged, self.framing) = (true, Framing::default());
    }

    /// Returns `false` if the request is left unread, for another thread.
    #[inline]
    pub(super) fn respond(
        &mut self,
        request: &Request<'_>,
        prepared: &Prepared<'_>,
        handler: &mut Handler,
    ) -> bool {
        let offset = self.output.len();
        let is_taken = match handler.handle(request, prepared, &self.peer, &mut self.output) {
            Handled::Replied { gate } => {
                self.hold_back(offset, gate, handler);
                self.ending |= request.reply_options.close;
                true
            }
            handled => self.follow(handled, offset, request.reply_options, handler),
        };
        self.replies += u32::from(is_taken);
        is_taken
    }

    /// `offset` is where the handler began to write. Returns whether it took the request.
    #[inline(never)]
    fn follow(
        &mut self,
        handled: Handled,
        offset: usize,
        options: ReplyOptions,
        handler: &Handler,
    ) -> bool {
        let (errand, is_taken) = match handled {
            Handled::Replied { gate } => {
                self.hold_back(offset, gate, handler);
                self.ending |= options.close;
                return true;
            }
            Handled::Started { gate, rest } => {
                self.hold_back(offset, gate, handler);
                (Errand::SlowWork(self.rest.insert(rest).lane), true)
            }
            Handled::PassOn(request) => {
                (self.passed_on, self.ending) = (Some(options), options.close);
                (Errand::AskLeader(request), true)
            }
            Handled::Slow(lane) => (Errand::SlowWork(lane), false),
            Handled::ForAdminThread => (Errand::MoveToAdminThread, false),
        };
        self.errand = Some(errand);
        if !is_taken {
            self.leave_for_later();
        }
        is_taken
    }

    /// Keeps the output from `offset` on until the event `seq` is durable.
    #[inline]
    fn hold_back(&mut self, offset: usize, seq: Seq, handler: &Handler) {
        if seq != 0 && seq > handler.journal().durable() {
            let gate = self.gate.get_or_insert(Gate { offset, seq, is_mid_reply: false });
            gate.seq = gate.seq.max(seq);
        }
    }

    pub(super) fn ask_for_body(&mut self) {
        self.output.extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n");
    }

    pub(super) fn ask_for_turn(&mut self) {
        self.backlogged = true;
    }

    /// Gives up on the request that has only partly arrived.
    pub fn time_out(&mut self, handler: &mut Handler) {
        let input = std::mem::take(&mut self.input);
        self.refuse(Fault::Timeout, &input, handler);
        self.input = input;
    }

    pub(super) fn refuse(&mut self, fault: Fault, unread: &[u8], handler: &mut Handler) {
        handler.refuse(fault, unread, &mut self.output);
        self.replies += 1;
        self.end();
    }

    /// Takes the leader's reply, as its header lines and its body, or the news that none will come.
    pub fn relay(&mut self, reply: Option<(&[u8], &[u8])>, handler: &mut Handler) {
        let Some(reply_options) = self.passed_on.take() else { return };
        let Some((head, body)) = reply else {
            return handler.give_up(reply_options, &mut self.output);
        };
        let body = if reply_options.head_only { b"" } else { body };
        for part in [head, reply_options.connection_header(), b"\r\n", body] {
            self.output.extend_from_slice(part);
        }
    }

    /// Replaces the replies that wait for the journal with one 503, and ends.
    pub fn abandon_gated(&mut self, handler: &mut Handler) {
        if let Some(gate) = self.gate.take() {
            self.output.truncate(gate.offset);
            (self.passed_on, self.errand) = (None, None);
            if !gate.is_mid_reply {
                handler.give_up(ReplyOptions::CLOSING, &mut self.output);
            }
            self.end();
        }
    }

    /// Answers nothing more, but finishes a long reply that it has begun.
    pub fn end_after_reply(&mut self) {
        match &mut self.rest {
            Some(rest) => rest.options.close = true,
            None => self.end(),
        }
    }

    /// Answers nothing more. What is already written is still sent, but a long reply is cut short.
    pub fn end(&mut self) {
        (self.ending, self.rest) = (true, None);
        self.errand.take_if(|errand| !matches!(errand, Errand::AskLeader(_)));
    }

    /// The output that may be sent, now that the journal is durable up to `durable`.
    pub fn sendable(&mut self, durable: Seq) -> &[u8] {
        self.gate.take_if(|gate| gate.seq <= durable);
        &self.output[..self.gate.map_or(self.output.len(), |gate| gate.offset)]
    }

    pub fn sent(&mut self, length: usize) {
        if length == self.output.len() {
            self.output.clear();
        } else {
            self.output.advance(length);
        }
        if let Some(gate) = &mut self.gate {
            assert!(length <= gate.offset, "nothing behind the gate is sent");
            gate.offset -= length;
        }
    }

    /// The event that the rest of the output waits for.
    pub fn waits_for(&self) -> Option<Seq> {
        self.gate.map(|gate| gate.seq)
    }

    pub fn awaits_leader(&self) -> bool {
        self.passed_on.is_some()
    }

    pub fn is_ending(&self) -> bool {
        self.ending
    }

    /// Whether [`Self::receive`] has work even with no new bytes.
    pub fn is_backlogged(&self) -> bool {
        self.backlogged
    }

    pub fn has_input(&self) -> bool {
        !self.input.is_empty()
    }
}
