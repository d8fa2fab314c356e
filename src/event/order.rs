//! An order as the journal and the API describe it.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::clock::{Millis, rfc3339};
use crate::id::OrderId;

/// An order's state. The API shows fewer: see [`State::name`]. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Entered in a draw that has not placed it yet.
    Entered = 0,
    /// In an item's waiting line.
    Queued = 1,
    /// Has its units, and waits for the sale's pace to release it.
    Reserved = 2,
    Pending = 3,
    Held = 4,
    Paid = 5,
    Cancelled = 6,
    Expired = 7,
    Lost = 8,
    RefundDue = 9,
    /// Refunded, with no units out.
    Refunded = 10,
    /// Refunded without a restock, so its units are still out.
    WrittenOff = 11,
}

impl State {
    pub fn from_code(code: u8) -> Option<Self> {
        use State::*;
        const ALL: [State; 12] = [
            Entered, Queued, Reserved, Pending, Held, Paid, Cancelled, Expired, Lost, RefundDue,
            Refunded, WrittenOff,
        ];
        ALL.get(usize::from(code)).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Entered | Self::Queued | Self::Reserved => "waiting",
            Self::Pending => "pending",
            Self::Held => "held",
            Self::Paid => "paid",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Lost => "lost",
            Self::RefundDue => "refund_due",
            Self::Refunded | Self::WrittenOff => "refunded",
        }
    }

    /// What a `waiting` order waits for.
    pub fn waiting_for(self) -> Option<&'static str> {
        match self {
            Self::Entered => Some("draw"),
            Self::Queued => Some("stock"),
            Self::Reserved => Some("release"),
            _ => None,
        }
    }
}

/// Why an order's event was written. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Created = 0,
    /// A payment arrived and got its verdict.
    Payment = 1,
    Refund = 2,
    Cancelled = 3,
    /// Its deadline passed.
    TimedOut = 4,
    /// It left the waiting line with units.
    Promoted = 5,
    /// The sale's pace let it through.
    Released = 6,
    /// The draw placed it.
    Drawn = 7,
    /// The sale ended, or what it waited for cannot return.
    GivenUp = 8,
}

impl Cause {
    pub fn from_code(code: u8) -> Option<Self> {
        use Cause::*;
        const ALL: [Cause; 9] =
            [Created, Payment, Refund, Cancelled, TimedOut, Promoted, Released, Drawn, GivenUp];
        ALL.get(usize::from(code)).copied()
    }
}

/// A whole order at one moment. It serializes to the API's ORDER.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderRecord<'a> {
    pub id: OrderId,
    pub sale: &'a str,
    pub sku: &'a str,
    pub user: &'a str,
    pub quantity: u32,
    pub price: Option<u64>,
    pub state: State,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub expires_at: Option<Millis>,
    /// The payment that made the order `paid` or `refund_due`.
    pub payment_id: Option<&'a str>,
}

/// One payment and its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PaymentRecord<'a> {
    pub id: &'a str,
    pub accepted: bool,
    pub refunded: bool,
}

/// A change to an order, with the order as the change left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderEvent<'a> {
    pub cause: Cause,
    pub order: OrderRecord<'a>,
    /// The hash of the idempotency key, when an order is created with one.
    pub key_hash: Option<u64>,
    /// The payment that a `Payment` or `Refund` event is about.
    pub payment: Option<PaymentRecord<'a>>,
}

impl Serialize for OrderRecord<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id.to_string())?;
        map.serialize_entry("sale", self.sale)?;
        map.serialize_entry("sku", self.sku)?;
        map.serialize_entry("user", self.user)?;
        map.serialize_entry("quantity", &self.quantity)?;
        if let Some(price) = self.price {
            map.serialize_entry("price", &price)?;
        }
        map.serialize_entry("state", self.state.name())?;
        map.serialize_entry("created_at", &rfc3339(self.created_at))?;
        map.serialize_entry("updated_at", &rfc3339(self.updated_at))?;
        if let Some(expires_at) = self.expires_at {
            map.serialize_entry("expires_at", &rfc3339(expires_at))?;
        }
        if let Some(payment_id) = self.payment_id {
            map.serialize_entry("payment_id", payment_id)?;
        }
        if let Some(waiting_for) = self.state.waiting_for() {
            map.serialize_entry("waiting_for", waiting_for)?;
        }
        map.end()
    }
}

impl Serialize for PaymentRecord<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("payment_id", self.id)?;
        map.serialize_entry("verdict", if self.accepted { "accepted" } else { "refund_due" })?;
        map.serialize_entry("refunded", &self.refunded)?;
        map.end()
    }
}
