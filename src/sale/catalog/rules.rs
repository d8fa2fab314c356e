//! Everything about a sale that only an edit changes. It is replaced whole, never mutated in place.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use hashbrown::HashMap;

use crate::clock::Millis;
use crate::event::{Control, DrawSecret, Event, Seq};
use crate::sale::Refusal;
use crate::stock::Stock;
use crate::terms::{Deduct, SaleTerms};

#[derive(Clone)]
pub struct Rules {
    pub terms: Arc<SaleTerms>,
    pub draw: Option<Draw>,
    /// Parallel to `terms.items`, which only ever grows.
    pub(in crate::sale) items: Vec<Item>,
    skus: Arc<HashMap<String, u16>>,
    pub paused: bool,
    /// From a restore until it is resumed or closed. Its holds may have been paid since the backup,
    /// so they must not run out before the shop has sent those payments again.
    pub(in crate::sale) restored: bool,
    pub(in crate::sale) closed: bool,
    /// Whether its tombstone is logged. It is closed too, and nothing in it is unpaid.
    pub(in crate::sale) archived: bool,
    /// Whether changes to existing orders take the line's lock.
    /// It stays set, so that a line switched off still drains.
    pub(in crate::sale) uses_line: bool,
    pub(in crate::sale) order_cap: u32,
    pub(in crate::sale) total_stock: u64,
    /// The length of all its SKUs, titles and links, by which to judge the cost of showing it.
    pub text_bytes: usize,
    /// The event that made these rules.
    pub(in crate::sale) seq: Seq,
}

#[derive(Clone)]
pub struct Item {
    /// All its units, free or not, after restocks.
    pub stock: u64,
    pub counters: Arc<Counters>,
}

pub struct Counters {
    pub free: Stock,
    /// Units of orders that were paid and never restocked.
    pub paid: AtomicU64,
    /// The length of the item's waiting line, for refusals to read without its lock.
    pub waiting: AtomicU64,
    /// Whether the item's purchases must take the line's lock. It is set while anyone waits.
    /// Written under the line's lock, and read under a stripe's.
    pub via_line: AtomicBool,
    /// Units that have returned and are not free yet.
    pub cooling: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Draw {
    pub secret: DrawSecret,
    pub phase: DrawPhase,
    /// How many entries stood when it closed.
    pub entries: u32,
    /// The `waitlist` in force when it closed.
    pub(in crate::sale) places: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrawPhase {
    Open,
    Settling,
    Settled,
}

impl Rules {
    pub(in crate::sale) fn new(
        terms: SaleTerms,
        secret: Option<DrawSecret>,
        shards: usize,
    ) -> Self {
        let mut rules = Self {
            terms: Arc::new(terms.clone()),
            draw: None,
            items: Vec::new(),
            skus: Arc::default(),
            paused: false,
            restored: false,
            closed: false,
            archived: false,
            uses_line: false,
            order_cap: 0,
            total_stock: 0,
            text_bytes: 0,
            seq: 0,
        };
        rules.redefine(terms, secret, shards);
        rules
    }

    /// `terms` lists the known items first, in their order.
    pub(in crate::sale) fn redefine(
        &mut self,
        terms: SaleTerms,
        secret: Option<DrawSecret>,
        shards: usize,
    ) {
        for item in terms.items.iter().skip(self.items.len()) {
            let free = Stock::new(item.stock, shards);
            let (paid, waiting, via_line, cooling) = Default::default();
            let counters = Arc::new(Counters { free, paid, waiting, via_line, cooling });
            self.items.push(Item { stock: item.stock, counters });
        }
        self.skus = Arc::new(terms.items.iter().map(|item| item.sku.clone()).zip(0..).collect());
        self.draw = secret.map(|secret| {
            let new = Draw { secret, phase: DrawPhase::Open, entries: 0, places: 0 };
            self.draw.filter(|draw| draw.secret == secret).unwrap_or(new)
        });
        self.uses_line |= terms.waitlist > 0 || terms.release_rate.is_some() || secret.is_some();
        let texts = terms.items.iter().flat_map(|item| item.title.iter().chain([&item.sku]));
        let own = [&terms.title, &terms.challenge_url, &terms.sign_in_url, &terms.checkout_url];
        self.text_bytes = texts.chain(own.into_iter().flatten()).map(String::len).sum();
        self.terms = Arc::new(terms);
        self.recount();
    }

    /// Applies a control, a restore or a draw's event.
    pub(in crate::sale) fn apply(&mut self, event: &Event<'_>) {
        match (event, &mut self.draw) {
            (Event::SaleControlled { control, .. }, _) => match control {
                Control::Pause => self.paused = true,
                Control::Resume => (self.paused, self.restored) = (false, false),
                Control::Close => (self.closed, self.restored) = (true, false),
            },
            (Event::Restored { .. }, _) => self.restored = !self.closed,
            (Event::DrawClosed { entries, .. }, Some(draw)) => {
                (draw.phase, draw.entries) = (DrawPhase::Settling, *entries);
                draw.places = self.terms.waitlist;
            }
            (Event::DrawSettled { .. }, Some(draw)) => draw.phase = DrawPhase::Settled,
            _ => {}
        }
    }

    pub(in crate::sale) fn set_stock(&mut self, item: u16, stock: u64) {
        self.items[usize::from(item)].stock = stock;
        self.recount();
    }

    fn recount(&mut self) {
        self.total_stock = self.items.iter().map(|item| item.stock).sum();
        self.order_cap = self.terms.order_cap(self.total_stock) as u32;
    }

    #[inline(always)]
    pub(in crate::sale) fn find_item(&self, sku: Option<&str>) -> Result<u16, Refusal> {
        match sku {
            // Comparing with the only item costs less than hashing.
            Some(sku) if self.items.len() == 1 && self.terms.items[0].sku == sku => Ok(0),
            Some(sku) => self.skus.get(sku).copied().ok_or(Refusal::UnknownSku),
            None if self.items.len() == 1 => Ok(0),
            None => Err(Refusal::SkuRequired),
        }
    }

    pub(in crate::sale) fn item(&self, item: u16) -> &Item {
        &self.items[usize::from(item)]
    }

    pub fn has_ended(&self, now: Millis) -> bool {
        self.closed || now >= self.terms.ends_at.ms()
    }

    pub(in crate::sale) fn check_open(&self, now: Millis) -> Result<(), Refusal> {
        if self.has_ended(now) {
            Err(Refusal::Ended)
        } else if now < self.terms.starts_at.ms() {
            Err(Refusal::NotStarted)
        } else if self.paused {
            Err(Refusal::Paused)
        } else {
            Ok(())
        }
    }

    pub(in crate::sale) fn draw_phase(&self) -> DrawPhase {
        self.draw.map_or(DrawPhase::Settled, |draw| draw.phase)
    }

    /// Nothing may move units while the draw hands them out, or nobody could recompute it.
    pub(in crate::sale) fn check_not_drawing(&self) -> Result<(), Refusal> {
        if self.draw_phase() == DrawPhase::Settling { Err(Refusal::Drawing) } else { Ok(()) }
    }

    /// The deadline of a hold, or of a pending order, that starts now.
    pub(in crate::sale) fn pay_by(&self, now: Millis) -> Option<Millis> {
        (self.terms.deduct != Deduct::Order).then(|| now + self.terms.hold.ms())
    }
}

impl Item {
    /// The units that are free or may yet return.
    pub fn unpaid(&self) -> u64 {
        self.stock.saturating_sub(self.counters.paid.load(Relaxed))
    }
}
