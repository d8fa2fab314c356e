//! The order book's index by shopper, striped so that one shopper's requests meet at one lock
//! whichever cores they land on. Nothing is stored for a shopper who has no order.

use std::hash::BuildHasher;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use foldhash::quality::RandomState;
use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::Rules;
use super::rows::{Order, Owner, Rows};
use super::shoppers::Shoppers;
use crate::event::{PaymentRecord, State};

const STRIPES: usize = 256;
const TYPICAL_NAME_BYTES: usize = 16;

pub struct Book {
    stripes: Box<[CachePadded<Mutex<Stripe>>]>,
    hasher: RandomState,
}

pub struct Stripe {
    /// Replaced under all the stripes' locks, so a stripe's holder sees no edit half-way.
    pub rules: Arc<Rules>,
    shoppers: Shoppers,
    /// The shoppers' ids, end to end.
    names: String,
    payments: HashMap<u32, Vec<Payment>>,
}

pub struct Payment {
    pub id: Box<str>,
    pub accepted: bool,
    pub refunded: bool,
    /// Whether this payment made its order `paid` or `refund_due`.
    pub decisive: bool,
}

/// A shopper's id and where it belongs in the book.
#[derive(Clone, Copy)]
pub struct ShopperKey<'a> {
    pub user: &'a str,
    pub stripe: u8,
    hash: u32,
}

impl Book {
    pub fn new(rules: &Arc<Rules>) -> Self {
        let stripe = |_| {
            let (shoppers, names, payments) = Default::default();
            Mutex::new(Stripe { rules: rules.clone(), shoppers, names, payments }).into()
        };
        Self { stripes: (0..STRIPES).map(stripe).collect(), hasher: RandomState::default() }
    }

    /// The stripes fill unevenly on purpose: the last twice as fast as the first. Even stripes
    /// would all double their tables in the same moment, and that moment is a visible pause.
    pub fn key<'a>(&self, user: &'a str) -> ShopperKey<'a> {
        let hash = self.hasher.hash_one(user);
        let x = hash >> 48;
        let skewed = x * (4 * 65_536 - x) / 3;
        ShopperKey { user, stripe: (skewed >> 24) as u8, hash: hash as u32 }
    }

    pub fn lock(&self, stripe: u8) -> MutexGuard<'_, Stripe> {
        self.stripes[usize::from(stripe)].lock()
    }

    pub fn lock_all(&self) -> Vec<MutexGuard<'_, Stripe>> {
        self.stripes.iter().map(|stripe| stripe.lock()).collect()
    }

    /// Makes and touches room for `shoppers` in all, one stripe at a time.
    pub fn warm(&self, shoppers: u32) {
        for (index, stripe) in self.stripes.iter().enumerate() {
            // The inverse of the skew in `key`.
            let edge = |index: usize| 2.0 - (4.0 - 3.0 * index as f64 / STRIPES as f64).sqrt();
            let share = (edge(index + 1) - edge(index)) * f64::from(shoppers);
            stripe.lock().warm((share + 3.0 * share.sqrt()) as usize);
        }
    }
}

impl Stripe {
    fn warm(&mut self, shoppers: usize) {
        if self.shoppers.is_empty() && self.names.capacity() < shoppers * TYPICAL_NAME_BYTES {
            self.shoppers.make_room(shoppers);
            // Reserving would leave the pages untouched.
            self.names = " ".repeat(shoppers * TYPICAL_NAME_BYTES);
            self.names.clear();
        }
    }

    /// The shopper's orders, newest first.
    pub fn orders_of<'a>(
        &self,
        shopper: ShopperKey<'_>,
        rows: &'a Rows,
    ) -> impl Iterator<Item = Order> + use<'a> {
        let theirs = |number| rows.get(number).filter(|order| self.user(order) == shopper.user);
        let latest = self.shoppers.find(shopper.hash).find_map(theirs);
        std::iter::successors(latest, |order| rows.get(order.owner.previous_order?))
    }

    /// Records order `number` as the shopper's newest. `latest` is the one before it.
    pub fn enrol(&mut self, shopper: ShopperKey<'_>, latest: Option<&Order>, number: u32) -> Owner {
        self.shoppers.put(shopper.hash, latest.map(|latest| latest.number), number);
        if let Some(latest) = latest {
            return Owner { previous_order: Some(latest.number), ..latest.owner };
        }
        let (name_start, name_length) = (self.names.len() as u32, shopper.user.len() as u8);
        self.names.push_str(shopper.user);
        Owner { stripe: shopper.stripe, name_start, name_length, previous_order: None }
    }

    pub fn user(&self, order: &Order) -> &str {
        let start = order.owner.name_start as usize;
        self.names.get(start..start + usize::from(order.owner.name_length)).unwrap_or_default()
    }

    pub fn payments(&self, order: &Order) -> &[Payment] {
        self.payments.get(&order.number).map_or(&[], Vec::as_slice)
    }

    pub fn decisive_payment(&self, order: &Order) -> Option<&str> {
        use State::{Paid, RefundDue, Refunded, WrittenOff};
        if !matches!(order.state, Paid | RefundDue | Refunded | WrittenOff) {
            return None;
        }
        self.payments(order).iter().find(|payment| payment.decisive).map(|payment| &*payment.id)
    }

    /// Adds a payment, or updates a known one.
    pub fn put_payment(&mut self, number: u32, record: PaymentRecord<'_>, decisive: bool) {
        let payments = self.payments.entry(number).or_default();
        let PaymentRecord { id, accepted, refunded } = record;
        match payments.iter_mut().find(|payment| *payment.id == *id) {
            Some(known) => known.refunded = refunded,
            None => {
                payments.reserve_exact(1);
                payments.push(Payment { id: id.into(), accepted, refunded, decisive });
            }
        }
    }
}

impl Payment {
    pub fn record(&self) -> PaymentRecord<'_> {
        PaymentRecord { id: &self.id, accepted: self.accepted, refunded: self.refunded }
    }
}
