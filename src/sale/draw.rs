//! The draw. docs/draw.md gives the method, so that anyone can recompute it.

use parking_lot::MutexGuard;
use sha2::{Digest, Sha256};

use super::ledger::Change;
use super::line::SLICE;
use super::rows::Order;
use super::waiters::{Line, Ticket};
use super::{Call, DrawPhase, Rules, Sale};
use crate::event::{Cause, DrawSecret, Event, State};

/// What is published before the opening, to bind the server to `seed`.
pub fn commitment(seed: &[u8; 32]) -> [u8; 32] {
    Sha256::digest(seed).into()
}

/// A shopper's public name in one draw. Without the salt it says nothing about the user id.
pub fn entry_name(secret: &DrawSecret, user: &str) -> [u8; 16] {
    let digest = Sha256::new_with_prefix(secret.salt).chain_update(user).finalize();
    std::array::from_fn(|index| digest[index])
}

/// Depends on the shopper alone, so neither timing nor entering again can change it.
pub(super) fn ticket(secret: &DrawSecret, user: &str, order: &Order) -> Ticket {
    let digest = Sha256::new_with_prefix(secret.seed).chain_update(entry_name(secret, user));
    let digest = digest.finalize();
    let word = |start: usize| u64::from_be_bytes(std::array::from_fn(|at| digest[start + at]));
    Ticket { value: [word(0), word(8)], order: order.number }
}

impl Sale {
    /// Closes the draw when it is due and places a slice of its entries. Returns whether any are
    /// left. Only the housekeeper calls it.
    pub(super) fn run_draw(&self, line: &mut MutexGuard<'_, Line>, call: &mut Call) -> bool {
        let (rules, at) = (self.rules(), call.now);
        let (Some(draw), sale) = (rules.draw, &*rules.terms.id) else { return false };
        match draw.phase {
            DrawPhase::Open => {
                let due = rules.terms.draw_closes_at() <= Some(at) && rules.check_open(at).is_ok();
                if due {
                    let (seed, entries) = (draw.secret.seed, line.entries);
                    self.log_and_apply(line, &Event::DrawClosed { at, sale, seed, entries }, call);
                }
                due
            }
            DrawPhase::Settling if line.tickets.is_empty() => {
                self.log_and_apply(line, &Event::DrawSettled { at, sale }, call);
                self.serve_all_lines(line, call);
                false
            }
            DrawPhase::Settling if !line.tickets_sorted => {
                // Sorting a million takes a while, and no ticket is added once the draw is closed.
                let mut tickets = std::mem::take(&mut line.tickets);
                MutexGuard::unlocked(line, || tickets.sort_unstable_by(|a, b| b.cmp(a)));
                (line.tickets, line.tickets_sorted) = (tickets, true);
                true
            }
            DrawPhase::Settling => {
                for _ in 0..SLICE {
                    let Some(ticket) = line.tickets.pop() else { break };
                    self.place_entry(line, &rules, (ticket.order, draw.places), call);
                }
                true
            }
            DrawPhase::Settled => false,
        }
    }

    fn place_entry(
        &self,
        line: &mut Line,
        rules: &Rules,
        (number, places): (u32, u64),
        call: &mut Call,
    ) {
        let Call { now, shard, .. } = *call;
        self.change_waiter(line, number, call, |line, order| {
            // Withdrawn, or placed before a restart.
            if order.state != State::Entered {
                return None;
            }
            let (item, quantity) = (rules.item(order.item), u64::from(order.quantity));
            Some(if item.counters.free.take(shard, quantity).is_ok() {
                Self::grant(Some(line), rules, Cause::Drawn, now)
            } else if line.for_stock(order.item).len() < places && quantity <= item.stock {
                Self::enqueue(rules, Cause::Drawn, now)
            } else {
                Change::to(State::Lost, Cause::Drawn)
            })
        });
    }
}
