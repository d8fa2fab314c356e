//! The queues that a sale's waiting orders stand in.

use std::collections::VecDeque;

use crate::clock::Millis;
use crate::sale::book::rows::Order;

/// The pace may catch up by this much, since it is looked at only every few milliseconds.
const PACE_SLACK_US: u64 = 20_000;

#[derive(Default)]
pub struct Line {
    /// One for each item: orders waiting for units.
    for_stock: Vec<Queue>,
    /// Orders that have their units and wait for the pace.
    pub for_release: Queue,
    next_release_us: u64,
    pub tickets: Tickets,
    /// The next order number to look at for entries in a draw that was called off.
    pub next_to_dismiss: u32,
}

/// The entries of a closed draw that are still to be placed.
#[derive(Default)]
pub struct Tickets {
    /// Once it is sorted, settling takes them from the end.
    pub list: Vec<Ticket>,
    /// The next order number to look at for an entry to list.
    pub next_to_list: u32,
    pub is_sorted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub value: [u64; 2],
    pub order: u32,
}

#[derive(Default)]
pub struct Queue {
    /// In order of `turn`.
    waiters: VecDeque<Waiter>,
    next_turn: u32,
    /// No waiter wants more than this.
    pub largest: u32,
}

#[derive(Clone, Copy)]
pub struct Waiter {
    turn: u32,
    pub order: u32,
    pub quantity: u32,
}

impl Line {
    pub fn for_stock(&mut self, item: u16) -> &mut Queue {
        let item = usize::from(item);
        if self.for_stock.len() <= item {
            self.for_stock.resize_with(item + 1, Queue::default);
        }
        &mut self.for_stock[item]
    }

    /// Spends one release, if the pace has one to spend.
    pub fn try_release(&mut self, per_second: u64, now: Millis) -> bool {
        let due = self.next_release_us <= now * 1000;
        if due {
            let from_us = self.next_release_us.max((now * 1000).saturating_sub(PACE_SLACK_US));
            self.next_release_us = from_us + 1_000_000_u64.div_ceil(per_second);
        }
        due
    }

    pub fn estimate_release(&self, place: u64, per_second: u64, now: Millis) -> Millis {
        self.next_release_us.div_ceil(1000).max(now) + (place - 1) * 1000 / per_second
    }
}

impl Queue {
    pub fn len(&self) -> u64 {
        self.waiters.len() as u64
    }

    pub fn get(&self, index: usize) -> Option<Waiter> {
        self.waiters.get(index).copied()
    }

    pub fn join(&mut self, order: &mut Order) {
        order.turn = self.next_turn;
        self.next_turn += 1;
        self.largest = self.largest.max(order.quantity);
        let waiter = Waiter { turn: order.turn, order: order.number, quantity: order.quantity };
        self.waiters.push_back(waiter);
    }

    pub fn leave(&mut self, order: &Order) {
        if let Some(index) = self.index_of(order) {
            self.waiters.remove(index);
        }
    }

    /// The first in the queue has place 1.
    pub fn place_of(&self, order: &Order) -> Option<u64> {
        self.index_of(order).map(|index| index as u64 + 1)
    }

    /// What would be left of `free` units once the queue had taken what fits.
    pub fn leaves_over(&self, free: u64) -> u64 {
        let take = |free: u64, w: &Waiter| free.checked_sub(w.quantity.into()).unwrap_or(free);
        if free == 0 { 0 } else { self.waiters.iter().fold(free, take) }
    }

    fn index_of(&self, order: &Order) -> Option<usize> {
        self.waiters.binary_search_by_key(&order.turn, |waiter| waiter.turn).ok()
    }
}
