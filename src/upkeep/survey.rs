//! Which sales a journal holds, and how far it reaches.

use std::collections::{BTreeMap, HashSet};

use crate::event::{Control, Event, Seq};

#[derive(Default)]
pub struct Survey {
    /// The sales that are not archived.
    pub sales: BTreeMap<String, SaleSummary>,
    pub archived: HashSet<String>,
    pub last_seq: Seq,
}

#[derive(Default)]
pub struct SaleSummary {
    pub closed: bool,
}

impl Survey {
    pub fn note(&mut self, seq: Seq, event: &Event<'_>) -> Result<(), String> {
        self.last_seq = (seq - 1).saturating_add(event.span());
        let Some(id) = event.sale() else { return Ok(()) };
        match *event {
            Event::SaleArchived { .. } => {
                self.sales.remove(id);
                self.archived.insert(id.into());
            }
            _ if self.archived.contains(id) => return Err("it names an archived sale".into()),
            Event::SaleDeleted { .. } => {
                _ = self.sales.remove(id).ok_or("it names an unknown sale")?
            }
            Event::SaleDefined { .. } => _ = self.sales.entry(id.into()).or_default(),
            _ => {
                let sale = self.sales.get_mut(id).ok_or("it names an unknown sale")?;
                sale.closed |=
                    matches!(event, Event::SaleControlled { control: Control::Close, .. });
            }
        }
        Ok(())
    }
}
