//! One client's requests and replies as bytes, apart from its socket.

use bytes::{Buf, BytesMut};

use crate::api::{Handled, Handler};
use crate::event::Seq;
use crate::guard::Peer;
use crate::http::{Fault, Framing, Manner, Request, Responder, Step};

/// No further request is answered while this much output waits.
const OUTPUT_HIGH_WATER: usize = 64 << 10;

pub struct Session {
    pub(super) peer: Peer,
    /// Received and not yet answered. It has no allocation while it is empty.
    input: BytesMut,
    framing: Framing,
    /// Whether `input` may hold whole requests.
    backlogged: bool,
    pub(super) output: BytesMut,
    gate: Option<Gate>,
    /// Set while the leader's reply is awaited. Later requests wait their turn behind it.
    passed_on: Option<Manner>,
    /// That request, until the worker takes it.
    pub(super) for_leader: Option<Vec<u8>>,
    /// No further request will be answered.
    ending: bool,
    /// Replies written since the worker last asked.
    pub(super) replies: u32,
}

/// Output from `offset` on stays put until the event `seq` is durable. Holding back everything
/// behind it too is what keeps pipelined replies in order.
#[derive(Clone, Copy)]
struct Gate {
    offset: usize,
    seq: Seq,
}

/// A session and its handler, for the length of one read.
struct Answering<'a> {
    session: &'a mut Session,
    handler: &'a mut Handler,
    durable: Seq,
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
            for_leader: None,
            ending: false,
            replies: 0,
        }
    }

    /// Answers the whole requests in what was left over plus `received`, and keeps the rest.
    pub fn receive(&mut self, received: &[u8], handler: &mut Handler) {
        if self.input.is_empty() {
            let used = self.answer(received, handler);
            self.input.extend_from_slice(&received[used..]);
            return;
        }
        let mut input = std::mem::take(&mut self.input);
        input.extend_from_slice(received);
        let used = self.answer(&input, handler);
        if used < input.len() {
            input.advance(used);
            self.input = input;
        }
    }

    fn answer(&mut self, input: &[u8], handler: &mut Handler) -> usize {
        let (mut framing, mut used, durable) = (self.framing, 0, handler.journal().durable());
        self.backlogged = false;
        handler.check_view();
        while used < input.len() && !self.ending {
            if self.output.len() >= OUTPUT_HIGH_WATER || self.passed_on.is_some() {
                self.backlogged = true;
                break;
            }
            match framing.next(&input[used..], &mut Answering { session: self, handler, durable }) {
                Ok(Step::Took(length)) => used += length,
                Ok(Step::NeedsMore) => break,
                Ok(Step::NeedsContinue) => {
                    self.output.extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n")
                }
                Err(fault) => self.refuse(fault, &input[used..], handler),
            }
        }
        self.framing = framing;
        used
    }

    /// Gives up on the request that has only partly arrived.
    pub fn time_out(&mut self, handler: &mut Handler) {
        let input = std::mem::take(&mut self.input);
        self.refuse(Fault::Timeout, &input, handler);
        self.input = input;
    }

    fn refuse(&mut self, fault: Fault, unread: &[u8], handler: &mut Handler) {
        handler.refuse(fault, unread, &mut self.output);
        self.replies += 1;
        self.end();
    }

    /// Takes the leader's reply, as its header lines and its body, or the news that none will come.
    pub fn relay(&mut self, reply: Option<(&[u8], &[u8])>, handler: &mut Handler) {
        let Some(manner) = self.passed_on.take() else { return };
        let Some((head, body)) = reply else { return handler.give_up(manner, &mut self.output) };
        let body = if manner.head_only { b"" } else { body };
        for part in [head, manner.connection_header(), b"\r\n", body] {
            self.output.extend_from_slice(part);
        }
    }

    /// Replaces the replies that wait for the journal with one 503, and ends.
    pub fn abandon_gated(&mut self, handler: &mut Handler) {
        if let Some(gate) = self.gate.take() {
            self.output.truncate(gate.offset);
            (self.passed_on, self.for_leader) = (None, None);
            handler.give_up(Manner::LAST_WORD, &mut self.output);
            self.end();
        }
    }

    /// Answers nothing more. What is already owed is still sent.
    pub fn end(&mut self) {
        self.ending = true;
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
            gate.offset -= length;
        }
    }

    /// The event that the rest of the output waits for.
    pub fn waits_for(&self) -> Option<Seq> {
        self.gate.map(|gate| gate.seq)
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

impl Responder for Answering<'_> {
    fn body_limit(&self, head: &Request<'_>) -> usize {
        self.handler.body_limit(head)
    }

    fn respond(&mut self, request: &Request<'_>) {
        let session = &mut *self.session;
        let offset = session.output.len();
        match self.handler.handle(request, session.peer, &mut session.output) {
            Handled::Replied { gate: seq } if seq > self.durable => {
                let gate = session.gate.get_or_insert(Gate { offset, seq });
                gate.seq = gate.seq.max(seq);
            }
            Handled::Replied { .. } => {}
            Handled::AskLeader(bytes) => {
                (session.passed_on, session.for_leader) = (Some(request.manner), Some(bytes));
            }
        }
        session.replies += 1;
        session.ending |= request.manner.close;
    }
}
