//! Finding orders and showing them.

use super::Stripe;
use super::rows::Order;
use crate::clock::Millis;
use crate::event::{OrderRecord, PaymentRecord, State};
use crate::id::OrderId;
use crate::sale::ledger::{HeldLocks, has_place};
use crate::sale::line::draw::entry_name;
use crate::sale::{Refusal, RequestContext, Sale};

/// An order, borrowed from under its lock.
pub struct OrderView<'a> {
    pub record: OrderRecord<'a>,
    /// Where it stands in its queue. The first has place 1.
    pub place: Option<u64>,
    /// When the pace should let it through.
    pub estimated_at: Option<Millis>,
    /// Its shopper's public name in the sale's draw.
    pub entry: Option<[u8; 16]>,
    stripe: &'a Stripe,
    order: &'a Order,
}

impl<'a> OrderView<'a> {
    /// `line` is needed only for an order that has a place in it.
    #[inline(always)]
    pub(in crate::sale) fn new(
        HeldLocks { line, stripe }: HeldLocks<'_, &'a Stripe>,
        order: &'a Order,
        record: OrderRecord<'a>,
        now: Millis,
    ) -> Self {
        let entry = stripe.rules.draw.as_ref().map(|draw| entry_name(&draw.secret, record.user));
        let mut view = Self { record, place: None, estimated_at: None, entry, stripe, order };
        let Some(line) = line else { return view };
        if order.state == State::Queued {
            view.place = line.for_stock(order.item).place_of(order);
        } else if order.state == State::Reserved {
            view.place = line.for_release.place_of(order);
            let paced = view.place.zip(stripe.rules.terms.release_rate);
            view.estimated_at = paced.map(|(place, rate)| line.estimate_release(place, rate, now));
        }
        view
    }

    pub fn payments(&self) -> impl Iterator<Item = PaymentRecord<'a>> + use<'a> {
        self.stripe.payments(self.order).iter().map(|payment| payment.record())
    }
}

impl Sale {
    /// `owner` is the shopper who asks, or `None` for the shop.
    pub fn order<T>(
        &self,
        id: OrderId,
        owner: Option<&str>,
        context: &mut RequestContext,
        show: impl FnOnce(&OrderView<'_>) -> T,
    ) -> Result<T, Refusal> {
        let waits = |_: &Stripe| self.rows.get(id.number).is_some_and(|o| has_place(o.state));
        let (mut line, stripe) = self.lock_with_line_if(self.stripe_of(id)?, waits);
        let order = self.find_order(&stripe, id, owner, context)?;
        Ok(show(&self.view(
            HeldLocks { line: line.as_deref_mut(), stripe: &stripe },
            &order,
            context,
        )))
    }

    /// Shows a shopper's orders, oldest first.
    pub fn orders_of(
        &self,
        user: &str,
        context: &mut RequestContext,
        mut show: impl FnMut(&OrderView<'_>),
    ) {
        let shopper = self.book.key(user);
        // Most who ask have none, and they need no lock.
        if self.book.look_up_unlocked(shopper).is_some_and(|lookup| lookup.is_valid()) {
            return;
        }
        let waits =
            |stripe: &Stripe| stripe.orders_of(shopper, &self.rows).any(|o| has_place(o.state));
        let (mut line, stripe) = self.lock_with_line_if(shopper.stripe, waits);
        let newest_first: Vec<Order> = stripe.orders_of(shopper, &self.rows).collect();
        for order in newest_first.iter().rev() {
            show(&self.view(
                HeldLocks { line: line.as_deref_mut(), stripe: &stripe },
                order,
                context,
            ));
        }
    }

    /// Up to `limit` orders with a payment to refund, by id, from just past `after`.
    pub fn orders_with_refunds_due(&self, after: Option<OrderId>, limit: usize) -> Vec<OrderId> {
        let first = match after {
            Some(after) if after.sale > self.number => return Vec::new(),
            Some(after) if after.sale == self.number => after.number.saturating_add(1),
            _ => 0,
        };
        let due = self.refunds_due.lock();
        // A row's tag never changes, so reading it needs no stripe's lock.
        let orders = due.range(first..).filter_map(|(&number, _)| self.rows.get(number));
        orders
            .take(limit)
            .map(|o| OrderId { sale: self.number, number: o.number, tag: o.tag })
            .collect()
    }

    /// How many payments wait to be refunded.
    pub fn refunds_due(&self) -> u64 {
        self.refunds_due.lock().values().map(|&count| u64::from(count)).sum()
    }

    pub(in crate::sale) fn stripe_of(&self, id: OrderId) -> Result<u8, Refusal> {
        self.rows.stripe_of(id.number).ok_or(Refusal::NotFound)
    }

    /// `stripe` is the one that [`Self::stripe_of`] named.
    pub(in crate::sale) fn find_order(
        &self,
        stripe: &Stripe,
        id: OrderId,
        owner: Option<&str>,
        context: &mut RequestContext,
    ) -> Result<Order, Refusal> {
        let is_it = |order: &Order| {
            order.tag == id.tag && owner.is_none_or(|owner| stripe.user(order) == owner)
        };
        let order = self.rows.get(id.number).filter(is_it).ok_or(Refusal::NotFound)?;
        context.wait_until_durable(order.seq);
        Ok(order)
    }

    pub(in crate::sale) fn view<'a>(
        &self,
        HeldLocks { line, stripe }: HeldLocks<'_, &'a Stripe>,
        order: &'a Order,
        context: &mut RequestContext,
    ) -> OrderView<'a> {
        context.wait_until_durable(order.seq);
        OrderView::new(HeldLocks { line, stripe }, order, self.record(stripe, order), context.now)
    }
}
