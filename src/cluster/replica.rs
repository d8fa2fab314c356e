//! A catalog, and how much of the shared journal it has replayed.

use std::sync::Arc;

use super::Role;
use super::role::Lease;
use crate::event::{Cause, Event, State};
use crate::journal::postgres::FetchedFrames;
use crate::journal::{History, JournalError, Position};
use crate::sale::Catalog;

pub struct Replica {
    pub catalog: Arc<Catalog>,
    pub history: Arc<dyn History>,
    /// Each catalog has its own, so a worker that still holds a dropped one cannot answer from it.
    pub lease: Arc<Lease>,
    pub end: Position,
}

impl Replica {
    pub fn new(Role { catalog, history, .. }: Role) -> Self {
        Self { catalog, history, lease: Arc::default(), end: Position::default() }
    }

    /// Replays frames that the database has just said it has. Returns whether any of them may
    /// have put units back in stock.
    pub fn replay(&mut self, mut frames: FetchedFrames) -> Result<bool, JournalError> {
        let mut returned_units = false;
        loop {
            let frame = frames.next(self.history.id(), self.end.seq, Some(self.end))?;
            let replayed = self.catalog.replay_frame(&frame).and_then(|()| {
                frame.for_each_event(|_, event| {
                    returned_units |= may_return_units(event);
                    Ok(())
                })
            });
            replayed.map_err(|problem| {
                let advice = "if a newer version wrote it, upgrade doorbuster";
                JournalError::Invalid(format!("{problem}; {advice}"))
            })?;
            self.end = frame.end;
            if frames.is_spent() {
                return Ok(returned_units);
            }
        }
    }
}

fn may_return_units(event: &Event<'_>) -> bool {
    match event {
        Event::Order(change) => {
            let keeps_units = matches!(change.order.state, State::Held | State::Paid);
            change.cause != Cause::Created && !keeps_units
        }
        Event::StockChanged { delta, .. } => *delta > 0,
        _ => false,
    }
}
