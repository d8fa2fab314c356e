//! What the clients were told, and what the journal says. The verdict compares the two.

use std::collections::BTreeMap;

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
}

#[derive(Clone, Debug, Deserialize)]
pub struct Order {
    pub id: String,
    pub sku: String,
    pub user: String,
    pub quantity: u64,
    pub state: State,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub payment_id: Option<String>,
}

pub struct Payment {
    pub order: String,
    pub id: String,
    pub accepted: bool,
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

#[derive(Default)]
pub struct Told {
    /// An order, each time its shopper saw it change.
    pub orders: Vec<Order>,
    pub payments: Vec<Payment>,
    /// Purchases refused for want of stock.
    pub refusals: Vec<Attempt>,
    /// Purchases and payments whose reply was lost, each until a retry was answered.
    pub in_doubt: Vec<Attempt>,
    /// The shoppers with an order who sent idempotency keys, and how many keys each used.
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

/// The server's side, gathered once the sale is at rest.
#[derive(Default)]
pub struct Record {
    /// Every order's last state in the journal.
    pub orders: Vec<Order>,
    pub counts: Vec<ItemCounts>,
    /// What `doorbuster audit` said, if it failed.
    pub audit_failure: Option<String>,
    /// When the server had been killed.
    pub crashes_ms: Vec<u64>,
}

pub fn millis(time: Timestamp) -> u64 {
    time.as_millisecond().max(0) as u64
}
