//! Paying, cancelling and refunding.

use super::book::Stripe;
use super::book::rows::Order;
use super::ledger::{Change, HeldLocks, is_live};
use super::line::queues::Line;
use super::{DrawPhase, OrderView, Refusal, RequestContext, Sale};
use crate::event::{Cause, PaymentRecord, State};
use crate::id::OrderId;

const MAX_PAYMENTS_PER_ORDER: usize = 100;

impl Sale {
    /// Gives the payment its verdict, or finds the one it has. The order's view tells which.
    pub fn pay<T>(
        &self,
        id: OrderId,
        payment_id: &str,
        context: &mut RequestContext,
        show: impl FnOnce(&OrderView<'_>) -> T,
    ) -> Result<T, Refusal> {
        self.amend(id, None, context, show, |line, stripe, order, context| {
            let payments = stripe.payments(order);
            if payments.iter().any(|payment| *payment.id == *payment_id) {
                return Ok(None);
            }
            if payments.len() >= MAX_PAYMENTS_PER_ORDER {
                return Err(Refusal::ListFull);
            }
            self.check_room()?;
            let (state, expires_at) = match order.state {
                State::Held => (State::Paid, None),
                State::Pending | State::Expired | State::Cancelled => {
                    let took = !self.blocked.contains(stripe.user(order))
                        && self.within_limit(stripe, order)
                        && self.take_unclaimed_units(line, stripe, order, context)?;
                    (if took { State::Paid } else { State::RefundDue }, None)
                }
                unchanged => (unchanged, order.expires_at),
            };
            let accepted = state == State::Paid && order.state != State::Paid;
            let payment = Some(PaymentRecord { id: payment_id, accepted, refunded: false });
            Ok(Some(Change { cause: Cause::Payment, state, expires_at, payment }))
        })
    }

    /// `owner` is the shopper who asks, or `None` for the shop.
    pub fn cancel<T>(
        &self,
        id: OrderId,
        owner: Option<&str>,
        context: &mut RequestContext,
        show: impl FnOnce(&OrderView<'_>) -> T,
    ) -> Result<T, Refusal> {
        self.amend(id, owner, context, show, |_, stripe, order, _| match order.state {
            State::Paid => Err(Refusal::AlreadyPaid),
            state if is_live(state) => {
                stripe.rules.check_not_drawing()?;
                self.check_room()?;
                Ok(Some(Change::to(State::Cancelled, Cause::Cancelled)))
            }
            _ => Ok(None),
        })
    }

    pub fn refund<T>(
        &self,
        id: OrderId,
        payment_id: &str,
        restock: bool,
        context: &mut RequestContext,
        show: impl FnOnce(&OrderView<'_>) -> T,
    ) -> Result<T, Refusal> {
        self.amend(id, None, context, show, |_, stripe, order, _| {
            let known = stripe.payments(order).iter().find(|payment| *payment.id == *payment_id);
            let known = known.ok_or(Refusal::UnknownPayment)?;
            let state = match order.state {
                State::Paid | State::WrittenOff if known.accepted && restock => {
                    stripe.rules.check_not_drawing()?;
                    State::Refunded
                }
                State::Paid if known.accepted => State::WrittenOff,
                State::RefundDue if known.decisive => State::Refunded,
                unchanged => unchanged,
            };
            if known.refunded && state == order.state {
                return Ok(None);
            }
            self.check_room()?;
            let payment =
                PaymentRecord { id: payment_id, accepted: known.accepted, refunded: true };
            let expires_at = order.expires_at;
            Ok(Some(Change { cause: Cause::Refund, state, expires_at, payment: Some(payment) }))
        })
    }

    /// Locks an order, makes the change that `decide` asks for, and shows the result.
    fn amend<'a, T>(
        &self,
        id: OrderId,
        owner: Option<&str>,
        context: &mut RequestContext,
        show: impl FnOnce(&OrderView<'_>) -> T,
        decide: impl FnOnce(
            Option<&mut Line>,
            &Stripe,
            &Order,
            &RequestContext,
        ) -> Result<Option<Change<'a>>, Refusal>,
    ) -> Result<T, Refusal> {
        let (mut line, mut stripe) = self.lock(self.stripe_of(id)?);
        let mut order = self.find_order(&stripe, id, owner, context)?;
        let change = decide(line.as_deref_mut(), &stripe, &order, context)?;
        let changed = change.is_some();
        if let Some(change) = change {
            self.change(
                HeldLocks { line: line.as_deref_mut(), stripe: &mut stripe },
                &mut order,
                change,
                context,
            );
        }
        let shown = show(&self.view(
            HeldLocks { line: line.as_deref_mut(), stripe: &stripe },
            &order,
            context,
        ));
        drop(stripe);
        if let Some(line) = line.as_deref_mut().filter(|_| changed) {
            self.serve_line(line, order.item, context);
        }
        Ok(shown)
    }

    /// Whether a change may be logged. The caller holds the line's lock or a stripe's.
    pub(super) fn check_room(&self) -> Result<(), Refusal> {
        if self.rules.load().archived {
            return Err(Refusal::Archived);
        }
        if self.setup.journal.admits_changes() { Ok(()) } else { Err(Refusal::Overloaded) }
    }

    /// Whether the shopper's limits have room for `order` to be live.
    fn within_limit(&self, stripe: &Stripe, order: &Order) -> bool {
        let orders = stripe.orders_of(self.book.key(stripe.user(order)), &self.rows);
        is_live(order.state)
            || orders.history(order.item).has_room(&stripe.rules, order.item, order.quantity.into())
    }

    /// Takes the order's units from those that neither the draw nor a waiter has a claim to.
    fn take_unclaimed_units(
        &self,
        line: Option<&mut Line>,
        stripe: &Stripe,
        order: &Order,
        context: &RequestContext,
    ) -> Result<bool, Refusal> {
        let (rules, quantity) = (&stripe.rules, u64::from(order.quantity));
        let free = &rules.item(order.item).counters.free;
        if line.as_ref().is_some_and(|line| line.is_owed_units(order.item, free)) {
            // A verdict is final, so it waits until the line has had its share.
            return Err(Refusal::Overloaded);
        }
        let waiters = line.map(|line| line.for_stock(order.item));
        Ok(match waiters.filter(|waiters| waiters.len() > 0 && !rules.has_ended(context.now)) {
            _ if rules.draw_phase() != DrawPhase::Settled => false,
            Some(waiters) => {
                waiters.leaves_over(free.count()) >= quantity
                    && free.take(context.shard, quantity).is_ok()
            }
            None => {
                free.take(context.shard, quantity).is_ok()
                    || self.cooling.lock().take(rules, order.item, quantity)
            }
        })
    }
}
