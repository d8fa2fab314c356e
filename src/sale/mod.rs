//! The selling rules. Nothing here touches a socket, a disk or a clock.
//!
//! Locks are taken in this order: the sale's line, one stripe (or all, in order), then the leaves:
//! stock, cooling units, refunds due, the journal's queue. A purchase takes the line's lock only
//! in a sale with a pace, or for an item that has waiters or is about to.
//!
//! Units are taken before their event is logged and given back after, so every prefix of the
//! journal is a valid state.

mod blocklist;
mod book;
mod call;
mod caps;
mod catalog;
mod cooling;
mod draw;
mod edit;
mod expiry;
mod ledger;
mod line;
mod lookup;
mod numbers;
mod payment;
mod purchase;
mod replay;
mod rows;
mod rules;
mod shoppers;
mod status;
mod switches;
#[cfg(test)]
pub mod tests;
mod waiters;

pub use call::{Call, Refusal};
pub use catalog::Catalog;
pub use draw::commitment;
pub use edit::EditError;
pub use ledger::{Sale, Setup};
pub use lookup::OrderView;
pub use purchase::{Admission, Bought, Purchase};
pub use rules::{DrawPhase, Rules};
pub use status::SaleStatus;
pub use switches::Switch;
