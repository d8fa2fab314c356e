//! Where a request is answered.

use std::cell::Cell;

use super::View;
use super::timing::WINDOW_MARGIN_MS;
use crate::clock::Millis;
use crate::event::Seq;
use crate::sale::{Admission, Catalog, Purchase, Refusal, RequestContext, Sale};
use crate::terms::{Deduct, SaleTerms};

/// What a reply would rest on.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    /// The time alone, as a token's expiry does.
    Time,
    /// The terms and counts of one sale, or of all.
    Status {
        sale: Option<&'a str>,
    },
    /// An event that the reply would show.
    Showing {
        seq: Seq,
    },
    Purchase {
        sale: &'a str,
        purchase: &'a Purchase<'a>,
        checks: &'a dyn Admission,
    },
    /// Any other change, and anything about an order.
    Orders,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Here,
    /// A follower's copy is enough to refuse this purchase.
    Refused(Refusal),
    /// At the leader.
    Elsewhere,
}

#[inline(always)]
pub fn route(view: View, catalog: &Catalog, question: Question<'_>, now: Millis) -> Destination {
    match view {
        View::Own => Destination::Here,
        View::Replica => route_at_follower(catalog, question, now),
        View::Stale if matches!(question, Question::Time) => Destination::Here,
        View::Stale | View::WrongClock => Destination::Elsewhere,
    }
}

/// A sale that the copy lacks may only be too new to be in it, and a draft may be published.
fn route_at_follower(catalog: &Catalog, question: Question<'_>, now: Millis) -> Destination {
    let is_local = match question {
        Question::Time | Question::Status { sale: None } => true,
        Question::Status { sale: Some(sale) } => catalog.with_public_sale(sale, |_| Ok(())).is_ok(),
        // A database failover could still erase an event that is not confirmed.
        Question::Showing { seq } => seq <= catalog.journal().durable(),
        Question::Purchase { sale, purchase, checks } => {
            let trial = Trial { checks, now, allowed: Cell::default() };
            let refusal = catalog.with_sale(sale, |sale| Ok(trial.refusal(sale, purchase)));
            return refusal.ok().flatten().map_or(Destination::Elsewhere, Destination::Refused);
        }
        Question::Orders => false,
    };
    if is_local { Destination::Here } else { Destination::Elsewhere }
}

/// A purchase tried against a follower's copy, in which it can make no order.
struct Trial<'a> {
    checks: &'a dyn Admission,
    now: Millis,
    /// Read from the very terms that the purchase is judged by.
    allowed: Cell<AllowedRefusals>,
}

/// A follower may refuse a shopper it knows no order of only if they cannot have got one in the
/// second that it has not seen.
#[derive(Clone, Copy, Default)]
struct AllowedRefusals {
    sold_out: bool,
    all_held: bool,
    not_started: bool,
    ended: bool,
}

impl Trial<'_> {
    fn refusal(&self, sale: &Sale, purchase: &Purchase<'_>) -> Option<Refusal> {
        let mut context = RequestContext::new(self.now, 0);
        let refusal = sale.purchase(purchase, self, &mut context, |_, _| ()).err()?;
        let allowed = self.allowed.get();
        let stands = match refusal {
            Refusal::SoldOut { may_return: false } => allowed.sold_out,
            Refusal::SoldOut { may_return: true } => allowed.all_held,
            Refusal::NotStarted => allowed.not_started,
            Refusal::Ended => allowed.ended,
            _ => false,
        };
        (stands && !sale.has_orders(purchase.user)).then_some(refusal)
    }
}

impl Admission for Trial<'_> {
    fn screen(&self, terms: &SaleTerms) -> Result<(), Refusal> {
        let (now, ends_at) = (self.now, terms.ends_at.ms());
        // A pending order, or a place in line, is given without taking a unit.
        let sold_out = terms.deduct != Deduct::Payment;
        self.allowed.set(AllowedRefusals {
            sold_out,
            all_held: sold_out && terms.waitlist == 0,
            not_started: now + WINDOW_MARGIN_MS < terms.opens_for(self.level()),
            // A sale that has ended before its time was closed, and this copy has all its orders.
            ended: !(ends_at..ends_at + WINDOW_MARGIN_MS).contains(&now),
        });
        self.checks.screen(terms)
    }

    fn level(&self) -> i64 {
        self.checks.level()
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Err(Refusal::Overloaded)
    }
}
