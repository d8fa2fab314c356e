//! One transaction: lock the cursor, write the events that follow it, and move it.

use std::sync::{Arc, Weak};

use anyhow::ensure;

use super::batch::Batch;
use super::tables::{Cursor, Tables};
use crate::api::Role;
use crate::event::{Event, Seq};
use crate::journal::Tail;

const BATCH_EVENTS: usize = 8192;
const REWOUND: &str = "its tables hold events that this journal does not, as after restoring an older \
    journal. Save what you need from them, then drop the three doorbuster_ tables to have them filled afresh";

pub struct Delivery {
    tables: Box<dyn Tables>,
    in_cluster: bool,
    /// Where the last batch ended, and the role whose history it reads.
    reader: Option<(Tail, Weak<Role>)>,
}

pub struct Progress {
    pub cursor: Seq,
    pub caught_up: bool,
}

impl Delivery {
    pub fn new(tables: Box<dyn Tables>, in_cluster: bool) -> Self {
        Self { tables, in_cluster, reader: None }
    }

    pub fn next_batch(&mut self, role: &Arc<Role>) -> anyhow::Result<Progress> {
        let stored = self.tables.lock_cursor()?;
        let mut cursor = stored.seq_in(role.history.id())?;
        let durable = role.catalog.journal().durable();
        // In a cluster, a node that is further along may have moved the cursor.
        ensure!(cursor <= durable || self.in_cluster, REWOUND);
        if cursor < durable {
            let mut tail = match self.reader.take() {
                Some((tail, of)) if tail.cursor() == cursor && of.as_ptr() == Arc::as_ptr(role) => {
                    tail
                }
                _ => reposition(role, &stored)?,
            };
            let mut batch = Batch::default();
            tail.read(durable, BATCH_EVENTS, |_, event| batch.add(event))?;
            cursor = tail.cursor();
            self.write(batch, cursor)?;
            self.reader = Some((tail, Arc::downgrade(role)));
        }
        self.tables.commit()?;
        Ok(Progress { cursor, caught_up: cursor >= durable })
    }

    fn write(&mut self, batch: Batch, cursor: Seq) -> anyhow::Result<()> {
        let earlier = self.tables.counted_as(&batch.older_orders())?;
        let writes = batch.into_writes(earlier.into_iter().collect())?;
        self.tables.write_orders(&writes.orders)?;
        for ((sale, sku), change) in &writes.stock {
            self.tables.change_stock(sale, sku, change)?;
        }
        self.tables.move_cursor(cursor, writes.last_order.as_deref())
    }
}

/// Reads the cursor's own event again, to see that the journal is still the one that was delivered.
fn reposition(role: &Role, cursor: &Cursor) -> anyhow::Result<Tail> {
    let Some(last_order) = &cursor.last_order else {
        return Ok(Tail::after(&*role.history, cursor.seq)?);
    };
    let (mut tail, mut agrees) = (Tail::after(&*role.history, cursor.seq.saturating_sub(1))?, true);
    tail.read(cursor.seq, 1, |_, event| {
        agrees = match event {
            Event::Order(event) => event.order.id.to_string() == *last_order,
            // What archiving leaves in place of a sale's events.
            other => matches!(other, Event::Skip { .. } | Event::SaleArchived { .. }),
        }
    })?;
    ensure!(agrees, REWOUND);
    Ok(tail)
}
