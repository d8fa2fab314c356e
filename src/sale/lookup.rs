//! Finding orders and showing them.

use super::book::{Stripe, StripeGuard};
use super::draw::entry_name;
use super::ledger::HeldLine;
use super::rows::Order;
use super::waiters::Line;
use super::{Call, Refusal, Sale};
use crate::clock::Millis;
use crate::event::{OrderRecord, PaymentRecord, State};
use crate::id::OrderId;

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
        call: &mut Call,
        show: impl FnOnce(&OrderView<'_>) -> T,
    ) -> Result<T, Refusal> {
        let (mut line, stripe, order) = self.lock_order(id, owner, call)?;
        Ok(show(&self.view((line.as_deref_mut(), &stripe), &order, call)))
    }

    /// Shows a shopper's orders, oldest first.
    pub fn orders_of(&self, user: &str, call: &mut Call, mut show: impl FnMut(&OrderView<'_>)) {
        let shopper = self.book.key(user);
        // Most who ask have none, and they need not queue for the line's lock.
        if self.book.lock(shopper.stripe).orders_of(shopper, &self.rows).next().is_none() {
            return;
        }
        let (mut line, stripe) = self.lock(shopper.stripe);
        let newest_first: Vec<Order> = stripe.orders_of(shopper, &self.rows).collect();
        for order in newest_first.iter().rev() {
            show(&self.view((line.as_deref_mut(), &stripe), order, call));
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

    pub(super) fn lock_order(
        &self,
        id: OrderId,
        owner: Option<&str>,
        call: &mut Call,
    ) -> Result<(HeldLine<'_>, StripeGuard<'_>, Order), Refusal> {
        let (line, stripe) = self.lock(self.rows.stripe_of(id.number).ok_or(Refusal::NotFound)?);
        let is_it = |order: &Order| {
            order.tag == id.tag && owner.is_none_or(|owner| stripe.user(order) == owner)
        };
        let order = self.rows.get(id.number).filter(is_it).ok_or(Refusal::NotFound)?;
        call.reveal(order.seq);
        Ok((line, stripe, order))
    }

    pub(super) fn view<'a>(
        &self,
        (line, stripe): (Option<&mut Line>, &'a Stripe),
        order: &'a Order,
        call: &mut Call,
    ) -> OrderView<'a> {
        call.reveal(order.seq);
        let record = self.record(stripe, order);
        let mut view =
            OrderView { record, place: None, estimated_at: None, entry: None, stripe, order };
        let Some(line) = line else { return view };
        view.entry = stripe.rules.draw.map(|draw| entry_name(&draw.secret, record.user));
        if order.state == State::Queued {
            view.place = line.for_stock(order.item).place_of(order);
        } else if order.state == State::Reserved {
            view.place = line.for_release.place_of(order);
            let paced = view.place.zip(stripe.rules.terms.release_rate);
            view.estimated_at =
                paced.map(|(place, rate)| line.estimate_release(place, rate, call.now));
        }
        view
    }
}
