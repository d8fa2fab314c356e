//! What may happen to one order, whatever the others do.

use super::Checked;
use crate::clock::Millis;
use crate::event::State::{
    Cancelled, Entered, Expired, Held, Lost, Paid, Pending, Queued, RefundDue, Refunded, Reserved,
    WrittenOff,
};
use crate::event::{Cause, OrderEvent, PaymentRecord, State};
use crate::terms::{Deduct, SaleTerms};

pub struct Order {
    pub tag: u64,
    pub shopper: u32,
    /// Whether it is its shopper's first.
    pub is_first: bool,
    pub item: u16,
    pub quantity: u32,
    pub price: Option<u64>,
    pub key_hash: Option<u64>,
    pub created_at: Millis,
    pub expires_at: Option<Millis>,
    /// `None` until its first event is accepted.
    pub state: Option<State>,
    pub payments: Vec<Payment>,
}

pub struct Payment {
    id: Box<str>,
    accepted: bool,
    refunded: bool,
    /// Whether it changed the order's state.
    decisive: bool,
}

pub fn counts_against_limit(state: State) -> bool {
    matches!(state, Entered | Queued | Reserved | Pending | Held | Paid)
}

pub fn keeps_units(state: State) -> bool {
    matches!(state, Reserved | Held | Paid | WrittenOff)
}

/// The state machine of docs/orders.md.
fn is_legal(deduct: Deduct, from: Option<State>, cause: Cause, to: State) -> bool {
    let Some(from) = from else {
        let first_states: &[State] = match deduct {
            Deduct::Hold => &[Held, Reserved, Queued, Entered],
            Deduct::Order => &[Held],
            Deduct::Payment => &[Pending],
        };
        return cause == Cause::Created && first_states.contains(&to);
    };
    match (cause, from) {
        (Cause::Payment, Held) => to == Paid,
        (Cause::Payment, Pending | Expired | Cancelled) => matches!(to, Paid | RefundDue),
        (Cause::Payment, _) => to == from,
        // Which payment is refunded decides the state: see `Order::refund`.
        (Cause::Refund, _) => true,
        (Cause::Cancelled, Entered | Queued | Reserved | Pending | Held) => to == Cancelled,
        (Cause::TimedOut, Pending | Held) => to == Expired,
        (Cause::TimedOut, Queued) | (Cause::GivenUp, Entered | Queued) => to == Lost,
        (Cause::Promoted, Queued) => matches!(to, Held | Reserved),
        (Cause::Released, Reserved) => to == Held,
        (Cause::Drawn, Entered) => matches!(to, Held | Reserved | Queued | Lost),
        _ => false,
    }
}

impl Order {
    /// Checks `event` against the order as it was, and then takes it on.
    pub fn advance(&mut self, event: &OrderEvent<'_>, terms: &SaleTerms) -> Checked {
        let (record, cause, from, to) = (&event.order, event.cause, self.state, event.order.state);
        let fixed = (self.tag, self.quantity, self.price, self.created_at);
        require!(
            fixed == (record.id.tag, record.quantity, record.price, record.created_at)
                && terms.items[usize::from(self.item)].sku == record.sku,
            "its id, item, quantity, price or time of purchase changed"
        );
        require!(
            is_legal(terms.deduct, from, cause, to),
            "{cause:?} cannot take an order from {from:?} to {to:?} under deduct {:?}",
            terms.deduct
        );
        self.check_deadline(event, terms)?;
        match (cause, event.payment) {
            (Cause::Payment, Some(payment)) => self.pay(payment, to)?,
            (Cause::Refund, Some(payment)) => self.refund(payment, to)?,
            (Cause::Payment | Cause::Refund, None) => return Err("it names no payment".into()),
            (_, payment) => require!(payment.is_none(), "{cause:?} comes with a payment"),
        }
        let decisive = self.payments.iter().find(|payment| payment.decisive);
        require!(
            record.payment_id == decisive.map(|payment| &*payment.id),
            "its payment_id is not that of the payment which settled it"
        );
        (self.state, self.expires_at) = (Some(to), record.expires_at);
        Ok(())
    }

    fn check_deadline(&self, event: &OrderEvent<'_>, terms: &SaleTerms) -> Checked {
        let (at, deadline) = (event.order.updated_at, event.order.expires_at);
        require!(
            event.cause != Cause::TimedOut || self.expires_at.is_some_and(|due| due <= at),
            "it timed out before its deadline"
        );
        let allowed = match event.order.state {
            state if Some(state) == self.state => {
                require!(deadline == self.expires_at, "its deadline moved");
                return Ok(());
            }
            Held | Pending if terms.deduct != Deduct::Order => Some(terms.hold),
            Queued => Some(terms.waitlist_timeout),
            _ => None,
        };
        let latest = allowed.map(|period| at.saturating_add(period.ms()));
        require!(
            deadline.is_some() == latest.is_some() && deadline <= latest,
            "its deadline is not the one that the sale's terms give"
        );
        Ok(())
    }

    fn pay(&mut self, payment: PaymentRecord<'_>, to: State) -> Checked {
        let PaymentRecord { id, accepted, refunded } = payment;
        let is_new = self.payments.iter().all(|known| *known.id != *id);
        require!(is_new, "the payment {id:?} got a second verdict");
        let decisive = self.state != Some(to);
        require!(
            accepted == (decisive && to == Paid) && !refunded,
            "the verdict on the payment {id:?} does not fit the order's state"
        );
        self.payments.reserve_exact(1);
        self.payments.push(Payment { id: id.into(), accepted, refunded, decisive });
        Ok(())
    }

    fn refund(&mut self, payment: PaymentRecord<'_>, to: State) -> Checked {
        let id = payment.id;
        let known = self.payments.iter_mut().find(|known| *known.id == *id);
        let known = known.ok_or_else(|| format!("the unknown payment {id:?} is refunded"))?;
        require!(
            payment.accepted == known.accepted && payment.refunded,
            "the verdict on the payment {id:?} changed"
        );
        let fits = match self.state {
            Some(Paid) if known.decisive => matches!(to, Refunded | WrittenOff),
            Some(WrittenOff | RefundDue) if known.decisive => to == Refunded,
            from => from == Some(to) && !known.refunded,
        };
        require!(fits, "the refund of {id:?} is repeated, or has the wrong effect");
        known.refunded = true;
        Ok(())
    }
}
