//! What the clients were told, and what the journal says. The verdict compares the two.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Starts the id of every shopper that the sale should refuse.
pub const BOT_PREFIX: &str = "bot-";
const EXAMPLES_KEPT: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Waiting,
    Pending,
    Held,
    Paid,
    Cancelled,
    Expired,
    Lost,
    RefundDue,
    Refunded,
    Voided,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Order {
    pub id: String,
    pub sku: String,
    pub user: String,
    pub quantity: u64,
    pub price: Option<u64>,
    pub state: State,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub payment_id: Option<String>,
    #[serde(default)]
    pub refunded_quantity: u64,
}

impl Order {
    pub fn units_left(&self) -> u64 {
        self.quantity.saturating_sub(self.refunded_quantity)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Charge {
    Full,
    /// The whole price again.
    Doubled,
    Short,
    /// In another currency.
    Foreign,
}

impl Charge {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Doubled => "doubled",
            Self::Short => "short",
            Self::Foreign => "foreign",
        }
    }
}

/// Money that the provider took.
#[derive(Clone, Debug, PartialEq)]
pub struct Payment {
    pub order: String,
    pub id: String,
    pub charge: Charge,
    pub amount: Option<u64>,
    pub currency: Option<String>,
    /// `None` while it has not been reported.
    pub accepted: Option<bool>,
}

/// What the shop asks for an order.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Extend { until_ms: u64 },
    Void { restock: bool },
    RefundOne { payment: String, restock: bool },
}

/// A call for units, which the server dealt with at some moment between the two times.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub item: usize,
    pub quantity: u64,
    pub sent_ms: u64,
    pub answered_ms: u64,
}

/// Any number of faults, with the first few spelled out.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Faults {
    pub count: u64,
    pub examples: Vec<String>,
}

impl Faults {
    pub fn add(&mut self, example: String) {
        self.absorb(Self { count: 1, examples: vec![example] });
    }

    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.truncate(EXAMPLES_KEPT);
    }
}

impl Extend<String> for Faults {
    fn extend<T: IntoIterator<Item = String>>(&mut self, examples: T) {
        examples.into_iter().for_each(|example| self.add(example));
    }
}

#[derive(Default)]
pub struct Told {
    /// An order, each time its shopper saw it change.
    pub orders: Vec<Order>,
    /// A payment, each time it was reported, or once if it never was.
    pub payments: Vec<Payment>,
    /// The ids of the payments that were refunded whole.
    pub refunds: HashSet<String>,
    /// The later deadline of each order that was given one.
    pub extensions: HashMap<String, u64>,
    /// The void or partial refund of each order that had one.
    pub recalls: HashMap<String, Change>,
    /// A time by which each of these shoppers had been blocked.
    pub blocked: HashMap<String, u64>,
    /// The shoppers whose level is not the sale's `min_level`.
    pub levels: HashMap<String, i64>,
    /// The level and sending time of each call that got `not_started`.
    pub not_started: Vec<(i64, u64)>,
    /// The level and the server's time of each pass that was given before `starts_at`.
    pub early_passes: Vec<(i64, u64)>,
    /// The shopper, SKU and quantity of each purchase that got `limit_reached`.
    pub limited: Vec<(String, String, u64)>,
    /// Purchases refused for want of stock.
    pub refusals: Vec<Attempt>,
    /// Purchases and payments whose reply was lost, each until a retry was answered.
    pub in_doubt: Vec<Attempt>,
    /// For the tabs that sent idempotency keys: each one's shopper, and how many keys.
    pub keys_used: Vec<(String, usize)>,
    /// Replies to purchases, by outcome.
    pub outcomes: BTreeMap<String, u64>,
    /// Replies that the API does not allow for, and shoppers who never got one.
    pub surprises: Faults,
}

impl Told {
    pub fn absorb(&mut self, other: Self) {
        self.orders.extend(other.orders);
        self.payments.extend(other.payments);
        self.refunds.extend(other.refunds);
        self.extensions.extend(other.extensions);
        self.recalls.extend(other.recalls);
        self.blocked.extend(other.blocked);
        self.levels.extend(other.levels);
        self.not_started.extend(other.not_started);
        self.early_passes.extend(other.early_passes);
        self.limited.extend(other.limited);
        self.refusals.extend(other.refusals);
        self.in_doubt.extend(other.in_doubt);
        self.keys_used.extend(other.keys_used);
        for (outcome, count) in other.outcomes {
            *self.outcomes.entry(outcome).or_default() += count;
        }
        self.surprises.absorb(other.surprises);
    }
}

/// An item as the admin API counts it.
#[derive(Clone, PartialEq, Deserialize)]
pub struct ItemCounts {
    pub sku: String,
    pub available: u64,
    pub held: u64,
}

/// A payment as the admin API shows it.
#[derive(Clone, Deserialize)]
pub struct Entry {
    pub payment_id: String,
    pub verdict: String,
    pub refunded: bool,
    pub refund_due: bool,
    pub reason: Option<String>,
    pub amount: Option<u64>,
    pub currency: Option<String>,
}

impl Entry {
    pub fn is_accepted(&self) -> bool {
        self.verdict == "accepted"
    }
}

/// The server's side, gathered once the sale is at rest.
#[derive(Default)]
pub struct Record {
    /// Every order's last state in the journal.
    pub orders: Vec<Order>,
    pub counts: Vec<ItemCounts>,
    /// By order, for those that have any.
    pub payments: HashMap<String, Vec<Entry>>,
    /// The orders that are listed as due a refund.
    pub refunds_due: HashSet<String>,
    pub blocked: HashSet<String>,
    /// What `doorbuster audit` said, if it failed.
    pub audit_failure: Option<String>,
    /// When the server had been killed.
    pub crashes_ms: Vec<u64>,
}

impl Record {
    pub fn payments_of(&self, order: &str) -> &[Entry] {
        self.payments.get(order).map_or(&[], Vec::as_slice)
    }

    /// Whatever became of it later.
    pub fn was_paid(&self, order: &Order) -> bool {
        order.state == State::Paid || self.payments_of(&order.id).iter().any(Entry::is_accepted)
    }
}

pub fn millis(time: Timestamp) -> u64 {
    time.as_millisecond().max(0) as u64
}
