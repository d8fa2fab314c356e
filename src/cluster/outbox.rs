//! The requests that one thread has passed on, kept until a leader answers them.
//!
//! Every change takes effect once however often it is retried. So a request that one leader leaves
//! unanswered is put to the next, and its client sees a change of leader only as a delay.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::timing::PASS_ON_RETRY_MS;
use crate::clock::Millis;

pub struct Outbox<T> {
    patience_ms: u64,
    leader: Option<SocketAddr>,
    unsent: VecDeque<Waiting<T>>,
    /// In the order in which their replies will come.
    sent: VecDeque<Waiting<T>>,
    paused_until: Millis,
    next_search_at: Millis,
}

struct Waiting<T> {
    request: T,
    deadline: Millis,
}

impl<T> Outbox<T> {
    pub fn new(patience_ms: u64) -> Self {
        let (unsent, sent) = Default::default();
        Self { patience_ms, leader: None, unsent, sent, paused_until: 0, next_search_at: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.sent.is_empty()
    }

    pub fn push(&mut self, request: T, now: Millis) {
        self.unsent.push_back(Waiting { request, deadline: now + self.patience_ms });
    }

    /// Returns whether that is another leader, in which case the connection must be closed.
    pub fn set_leader(&mut self, leader: Option<SocketAddr>) -> bool {
        let is_new = std::mem::replace(&mut self.leader, leader) != leader;
        if is_new {
            self.take_back_sent();
            self.paused_until = 0;
        }
        is_new
    }

    /// The next request to write to the connection.
    pub fn next_to_send(&mut self, now: Millis) -> Option<&T> {
        self.leader.filter(|_| now >= self.paused_until)?;
        self.sent.push_back(self.unsent.pop_front()?);
        self.sent.back().map(|waiting| &waiting.request)
    }

    /// The request that the next reply answers.
    pub fn answered(&mut self) -> Option<T> {
        self.sent.pop_front().map(|waiting| waiting.request)
    }

    /// The next reply says that its sender cannot decide anything now.
    pub fn declined(&mut self, now: Millis) {
        self.unsent.extend(self.sent.pop_front());
        self.paused_until = now + PASS_ON_RETRY_MS;
    }

    pub fn connection_lost(&mut self, now: Millis) {
        if !self.sent.is_empty() {
            self.take_back_sent();
            self.paused_until = now + PASS_ON_RETRY_MS;
        }
    }

    /// Hands `give_up` the requests that have waited too long. Returns whether one had been sent,
    /// in which case the connection must be closed: its replies would go to the wrong askers.
    pub fn expire(&mut self, now: Millis, mut give_up: impl FnMut(T)) -> bool {
        if now < self.next_search_at {
            return false;
        }
        // The search is through all of them, so it is not made on every turn.
        self.next_search_at = now + PASS_ON_RETRY_MS;
        let must_close = self.sent.iter().any(|waiting| waiting.deadline <= now);
        if must_close {
            self.take_back_sent();
        }
        for _ in 0..self.unsent.len() {
            match self.unsent.pop_front() {
                Some(waiting) if waiting.deadline <= now => give_up(waiting.request),
                waiting => self.unsent.extend(waiting),
            }
        }
        must_close
    }

    fn take_back_sent(&mut self) {
        self.sent.append(&mut self.unsent);
        std::mem::swap(&mut self.sent, &mut self.unsent);
    }
}
