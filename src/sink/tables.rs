//! What a sink needs from a database.

use anyhow::ensure;

use super::batch::{OrderRow, StockChange};
use crate::event::Seq;
use crate::journal::JournalId;

pub const LOCK_CURSOR: &str = "SELECT journal, seq, last_order, last_order_seq FROM doorbuster_cursor WHERE id = 1 FOR UPDATE";
pub const NO_CURSOR: &str = "doorbuster_cursor has lost its row";

/// One connection. After an error it is dropped, which rolls back what it had begun.
pub trait Tables {
    /// Begins a transaction. The lock keeps other nodes out until it ends.
    fn lock_cursor(&mut self) -> anyhow::Result<Cursor>;

    /// `id` and `counted_as` for each order. They are found by the primary key, whatever the
    /// statistics say: those may date from when the table was all but empty.
    fn counted_as(&mut self, ids: &[String]) -> anyhow::Result<Vec<(String, Option<String>)>>;

    fn write_orders(&mut self, orders: &[OrderRow]) -> anyhow::Result<()>;

    fn change_stock(&mut self, sale: &str, sku: &str, change: &StockChange) -> anyhow::Result<()>;

    fn move_cursor(&mut self, cursor: &Cursor) -> anyhow::Result<()>;

    fn commit(&mut self) -> anyhow::Result<()>;
}

/// The one row of `doorbuster_cursor`.
pub struct Cursor {
    pub journal: String,
    pub seq: Seq,
    /// The last order delivered, and its event. The id's random part tells this journal from a
    /// restored copy that has since gone its own way.
    pub last_order: Option<String>,
    pub last_order_seq: Seq,
}

impl Cursor {
    pub fn seq_in(&self, id: JournalId) -> anyhow::Result<Seq> {
        ensure!(
            self.journal == id.to_string(),
            "its tables belong to another journal ({}; this one is {id}). Use another database, or \
             drop the three doorbuster_ tables to have them filled afresh",
            self.journal
        );
        Ok(self.seq)
    }
}
