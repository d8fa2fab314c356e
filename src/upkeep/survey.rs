//! Which sales are finished, and what keeps the others in the journal.

use std::collections::{BTreeMap, HashSet};

use crate::clock::{Millis, rfc3339};
use crate::event::{Cause, Control, Event, OrderEvent, Seq, State};
use crate::terms::SaleTerms;

/// How far one reader of the journal has got.
pub struct Delivery {
    pub reader: String,
    pub cursor: Seq,
}

#[derive(Default)]
pub struct Survey {
    /// The sales that are not archived.
    pub sales: BTreeMap<String, SaleSummary>,
    pub archived: HashSet<String>,
    pub last_seq: Seq,
}

#[derive(Default)]
pub struct SaleSummary {
    pub number: u32,
    pub closed: bool,
    pub orders: u64,
    pub events: u64,
    ends_at: Millis,
    last_seq: Seq,
    unpaid: HashSet<u32>,
    refunds_due: HashSet<(u32, String)>,
}

impl Survey {
    pub fn note(&mut self, seq: Seq, event: &Event<'_>) -> Result<(), String> {
        self.last_seq = (seq - 1).saturating_add(event.span());
        let Some(id) = event.sale() else { return Ok(()) };
        match *event {
            Event::SaleArchived { .. } => {
                self.archived.insert(id.into());
                return Ok(());
            }
            Event::SaleDefined { number, terms, .. } => {
                let terms = SaleTerms::from_stored(terms).map_err(|e| e.to_string())?;
                let sale = self.sales.entry(id.into()).or_default();
                (sale.number, sale.ends_at) = (number, terms.ends_at.ms());
            }
            _ => {}
        }
        let sale = self.sales.get_mut(id).ok_or("it names an unknown sale")?;
        (sale.last_seq, sale.events) = (seq, sale.events + 1);
        match event {
            Event::Order(change) => sale.note_order(change),
            Event::SaleControlled { control: Control::Close, .. } => sale.closed = true,
            _ => {}
        }
        Ok(())
    }
}

impl SaleSummary {
    fn note_order(&mut self, change: &OrderEvent<'_>) {
        use State::{Entered, Held, Pending, Queued, Reserved};
        let number = change.order.id.number;
        self.orders += u64::from(change.cause == Cause::Created);
        match change.order.state {
            Entered | Queued | Reserved | Pending | Held => self.unpaid.insert(number),
            _ => self.unpaid.remove(&number),
        };
        if let Some(payment) = change.payment.filter(|payment| !payment.accepted) {
            let due = (number, payment.id.to_owned());
            if payment.refunded {
                self.refunds_due.remove(&due);
            } else {
                self.refunds_due.insert(due);
            }
        }
    }

    pub fn has_ended(&self, now: Millis) -> bool {
        self.closed || now >= self.ends_at
    }

    /// Each reason not to archive the sale, with its remedy.
    pub fn obstacles(&self, now: Millis, deliveries: &[Delivery]) -> Vec<String> {
        let mut obstacles = Vec::new();
        if !self.has_ended(now) {
            obstacles.push(format!("it runs until {}; wait, or close it", rfc3339(self.ends_at)));
        }
        if let count @ 1.. = self.unpaid.len() {
            obstacles.push(format!(
                "orders are still held, pending or waiting ({count}); \
                 run the server until they are paid, cancelled or expired"
            ));
        }
        if let count @ 1.. = self.refunds_due.len() {
            obstacles.push(format!(
                "refunds are due ({count}); record each one that GET /v1/refunds-due lists"
            ));
        }
        for Delivery { reader, cursor } in deliveries.iter().filter(|d| d.cursor < self.last_seq) {
            obstacles.push(format!(
                "{reader} has events up to {cursor}, and the sale's last is {}; \
                 run the server until it catches up",
                self.last_seq
            ));
        }
        obstacles
    }
}
