//! Rebuilding the catalog from its journal. Nothing is decided here, and no clock is read.

use std::sync::atomic::Ordering::Relaxed;

use super::ledger::has_units;
use super::rows::{Order, Rows};
use super::{Catalog, Refusal, Rules, Sale, Switch};
use crate::event::{Cause, DrawSecret, Event, OrderEvent, Seq};
use crate::terms::{MAX_STOCK, SaleTerms};

type Replayed = Result<(), String>;

impl Catalog {
    /// Applies one logged event. Readers may be at work meanwhile, but no other writer.
    /// An error means that the event contradicts those before it.
    pub fn replay(&self, seq: Seq, event: &Event<'_>) -> Replayed {
        match *event {
            Event::Skip { .. } => {}
            Event::Order(ref event) => {
                self.replay_in(event.order.sale, |sale| sale.replay_order(seq, event))?;
            }
            Event::SaleDefined { number, terms, file, draw, .. } => {
                let terms = read_terms(terms)?;
                if let Some(file) = file {
                    self.edits.lock().files.insert(terms.id.clone(), read_terms(file)?);
                }
                self.replay_definition(seq, number, terms, draw)?;
            }
            Event::StockChanged { sale, sku, delta, stock, key, .. } => {
                self.replay_in(sale, |sale| sale.replay_restock(seq, sku, delta, stock))?;
                self.edits.lock().restocks.insert((sale.into(), key.into()), (sku.into(), delta));
            }
            Event::SaleControlled { sale, .. }
            | Event::DrawClosed { sale, .. }
            | Event::DrawSettled { sale, .. } => self.replay_in(sale, |sale| {
                sale.apply_to_rules(&mut sale.line.lock(), event, || seq);
                Ok(())
            })?,
            Event::SaleArchived { sale, number, .. } => self.put(sale.into(), number, None),
            Event::Blocked { user, blocked, .. } => self.blocked.set(user, blocked),
            Event::Switched { name, on, .. } => {
                let switch = Switch::named(name).ok_or("it names an unknown switch")?;
                self.switches[switch as usize].store(on, Relaxed);
            }
        }
        Ok(())
    }

    fn replay_in(&self, id: &str, apply: impl FnOnce(&Sale) -> Replayed) -> Replayed {
        self.with_sale(id, |sale| Ok(apply(sale))).map_err(|_| "it names an unknown sale")?
    }

    fn replay_definition(
        &self,
        seq: Seq,
        number: u32,
        terms: SaleTerms,
        draw: Option<DrawSecret>,
    ) -> Replayed {
        let (id, shards) = (terms.id.clone(), self.setup.shards);
        if self.with_sale(&id, |_| Ok(())) == Err(Refusal::NotFound) {
            if number == u32::MAX || self.index.load().by_number.contains_key(&number) {
                return Err("it reuses a sale's number".into());
            }
            let mut rules = Rules::new(terms, draw, shards);
            rules.seq = seq;
            self.add_sale(number, rules);
            return Ok(());
        }
        self.replay_in(&id, |sale| {
            sale.rewrite(&mut sale.line.lock(), |rules| {
                if terms.items.len() < rules.items.len() {
                    return Err("it drops an item".into());
                }
                rules.seq = seq;
                rules.redefine(terms, draw, shards);
                Ok(())
            })
        })
    }
}

fn read_terms(json: &str) -> Result<SaleTerms, String> {
    let terms: SaleTerms = serde_json::from_str(json).map_err(|error| error.to_string())?;
    terms.check().map_err(|mistake| mistake.to_string())?;
    Ok(terms)
}

impl Sale {
    fn replay_order(&self, seq: Seq, event: &OrderEvent<'_>) -> Replayed {
        let (record, number) = (&event.order, event.order.id.number);
        let shopper = self.book.key(record.user);
        let (mut line, mut stripe) = self.lock(shopper.stripe);
        let item =
            stripe.rules.find_item(Some(record.sku)).map_err(|_| "it names an unknown SKU")?;
        let known = self.rows.get(number);
        let mut order = match known {
            Some(order)
                if event.cause != Cause::Created && order.owner.stripe == shopper.stripe =>
            {
                order
            }
            None if event.cause == Cause::Created && number < Rows::CAPACITY => {
                let latest = stripe.orders_of(shopper, &self.rows).next();
                self.numbers.note_used(number);
                self.caps.count(record.state);
                Order {
                    number,
                    tag: record.id.tag,
                    key_hash: event.key_hash.unwrap_or(0),
                    price: record.price,
                    seq,
                    created_at: record.created_at,
                    updated_at: record.updated_at,
                    expires_at: record.expires_at,
                    quantity: record.quantity,
                    item,
                    state: record.state,
                    owner: stripe.enrol(shopper, latest.as_ref(), number),
                    turn: 0,
                }
            }
            _ => return Err("it creates an order twice, or changes one that does not exist".into()),
        };
        let before = known.map(|order| order.state);
        (order.state, order.seq) = (record.state, seq);
        (order.updated_at, order.expires_at) = (record.updated_at, record.expires_at);
        if let Some(payment) = event.payment {
            self.note_payment(&mut stripe, &order, payment, record.payment_id == Some(payment.id));
        }
        let (free, units) = (&stripe.rules.item(order.item).counters.free, order.quantity.into());
        match (before.is_some_and(has_units), has_units(order.state)) {
            (false, true) => free.take(0, units).map_err(|_| "it sells more than the stock")?,
            (true, false) => free.give(0, units),
            _ => {}
        }
        if line.is_none() && record.state.waiting_for().is_some() {
            return Err("it has an order wait in a sale with no line".into());
        }
        self.account((line.as_deref_mut(), &stripe), before, &mut order);
        Ok(())
    }

    fn replay_restock(&self, seq: Seq, sku: &str, delta: i64, stock: u64) -> Replayed {
        self.rewrite(&mut self.line.lock(), |rules| {
            let item = rules.find_item(Some(sku)).map_err(|_| "it names an unknown SKU")?;
            if stock > MAX_STOCK || rules.item(item).stock.checked_add_signed(delta) != Some(stock)
            {
                return Err("its stock does not add up".into());
            }
            let (free, units) = (&rules.item(item).counters.free, delta.unsigned_abs());
            if delta < 0 {
                free.take(0, units).map_err(|_| "it withdraws units that are sold")?;
            } else {
                free.give(0, units);
            }
            rules.seq = seq;
            rules.set_stock(item, stock);
            Ok(())
        })
    }
}
