//! The waiting line and the pace: who gets returned units, and when winners are let through.

pub(super) mod draw;
pub(super) mod queues;

use std::sync::atomic::Ordering::Relaxed;

use super::book::rows::Order;
use super::ledger::{Change, HeldLocks};
use super::{DrawPhase, RequestContext, Rules, Sale};
use crate::clock::Millis;
use crate::event::{Cause, State};
use queues::Line;

/// How many orders background work changes before it lets go of the line.
pub(super) const SLICE: usize = 2048;

impl Sale {
    /// The state for an order that has just got its units.
    #[inline]
    pub(super) fn grant(
        line: Option<&mut Line>,
        rules: &Rules,
        cause: Cause,
        now: Millis,
    ) -> Change<'static> {
        let must_wait = line.zip(rules.terms.release_rate).is_some_and(|(line, per_second)| {
            line.for_release.len() > 0 || !line.try_release(per_second, now)
        });
        if must_wait {
            Change::to(State::Reserved, cause)
        } else {
            Change::to(State::Held, cause).until(rules.pay_by(now))
        }
    }

    pub(super) fn enqueue(rules: &Rules, cause: Cause, now: Millis) -> Change<'static> {
        Change::to(State::Queued, cause).until(Some(now + rules.terms.waitlist_timeout.ms()))
    }

    /// Makes the item's purchases take the line's lock, and waits for those under way without it.
    /// Only then may someone join its line: a purchase logged after them would have passed them.
    /// The caller holds no stripe.
    pub(super) fn divert_through_line(&self, _line: &mut Line, item: u16) {
        self.rules.load().item(item).counters.via_line.store(true, Relaxed);
        (0..=u8::MAX).for_each(|stripe| drop(self.book.lock(stripe)));
    }

    /// Changes someone else's order, if `decide` wants to. The caller holds no stripe.
    pub(super) fn change_waiter(
        &self,
        line: &mut Line,
        number: u32,
        context: &mut RequestContext,
        decide: impl FnOnce(&mut Line, &Order) -> Option<Change<'static>>,
    ) {
        let Some(mut stripe) = self.rows.stripe_of(number).map(|at| self.book.lock(at)) else {
            return;
        };
        if let Some(mut order) = self.rows.get(number)
            && let Some(change) = decide(line, &order)
        {
            self.change(
                HeldLocks { line: Some(line), stripe: &mut stripe },
                &mut order,
                change,
                context,
            );
        }
    }

    /// Hands an item's free units to its earliest waiters, and lets go of those who wait for more
    /// than can return. Called before the line is unlocked whenever either may have changed, so a
    /// newcomer only ever finds units that no waiter can use.
    pub(super) fn serve_line(&self, line: &mut Line, item: u16, context: &mut RequestContext) {
        let rules = self.rules.load();
        if line.for_stock(item).len() == 0 || rules.draw_phase() != DrawPhase::Settled {
            return;
        }
        if !rules.paused && !rules.has_ended(context.now) {
            self.promote(line, &rules, item, context);
        }
        let possible = rules.item(item).unpaid();
        if u64::from(line.for_stock(item).largest) > possible {
            let mut index = 0;
            while let Some(waiter) = line.for_stock(item).get(index) {
                if u64::from(waiter.quantity) > possible {
                    self.give_up(line, waiter.order, context);
                } else {
                    index += 1;
                }
            }
            line.for_stock(item).largest = possible as u32;
        }
    }

    fn promote(&self, line: &mut Line, rules: &Rules, item: u16, context: &mut RequestContext) {
        let (free, now, shard) = (&rules.item(item).counters.free, context.now, context.shard);
        let (mut available, mut index) = (free.count(), 0);
        while let Some(waiter) = line.for_stock(item).get(index).filter(|_| available > 0) {
            if u64::from(waiter.quantity) > available {
                index += 1;
                continue;
            }
            self.change_waiter(line, waiter.order, context, |line, order| {
                if order.expires_at <= Some(now) {
                    return Some(Change::to(State::Lost, Cause::TimedOut));
                }
                free.take(shard, order.quantity.into()).ok()?;
                Some(Self::grant(Some(line), rules, Cause::Promoted, now))
            });
            available = free.count();
        }
    }

    pub(super) fn give_up(&self, line: &mut Line, number: u32, context: &mut RequestContext) {
        self.change_waiter(line, number, context, |_, order| {
            let waits = matches!(order.state, State::Entered | State::Queued);
            waits.then(|| Change::to(State::Lost, Cause::GivenUp))
        });
    }

    /// Lets a slice of the waiters of an ended sale go. Returns whether more may be left.
    pub(super) fn dismiss_waiters(
        &self,
        line: &mut Line,
        rules: &Rules,
        context: &mut RequestContext,
    ) -> bool {
        let mut item = 0;
        for _ in 0..SLICE {
            while usize::from(item) + 1 < rules.items.len() && line.for_stock(item).len() == 0 {
                item += 1;
            }
            let Some(waiter) = line.for_stock(item).get(0) else {
                return self.dismiss_entries(line, context);
            };
            self.give_up(line, waiter.order, context);
        }
        true
    }

    /// Lets through the winners whose turn has come. Returns whether more may be due.
    /// They keep their units whatever happens, so the pace goes on after the sale has ended.
    pub(super) fn release_winners(
        &self,
        line: &mut Line,
        rules: &Rules,
        context: &mut RequestContext,
    ) -> bool {
        let now = context.now;
        if rules.paused && !rules.has_ended(now) {
            return false;
        }
        for _ in 0..SLICE {
            let Some(waiter) = line.for_release.get(0) else { return false };
            if rules.terms.release_rate.is_some_and(|rate| !line.try_release(rate, now)) {
                return false;
            }
            let held = Change::to(State::Held, Cause::Released).until(rules.pay_by(now));
            self.change_waiter(line, waiter.order, context, |_, _| Some(held));
        }
        true
    }
}
