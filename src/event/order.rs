//! An order as the journal records it.

use crate::clock::Millis;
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

/// A whole order at one moment.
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
    pub by: Option<&'a str>,
}
