//! Buying.

use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::book::{ShopperKey, Stripe};
use super::ledger::{Change, has_units, is_live};
use super::rows::Order;
use super::waiters::Line;
use super::{Call, DrawPhase, OrderView, Refusal, Rules, Sale};
use crate::event::{Cause, State};
use crate::stock::Shortage;
use crate::terms::{Deduct, SaleTerms};

#[derive(Clone, Copy, Debug)]
pub struct Purchase<'a> {
    pub user: &'a str,
    pub sku: Option<&'a str>,
    pub quantity: u32,
    pub key: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bought {
    New,
    Repeat,
}

/// The checks that a purchase's caller makes. A repeat meets neither.
pub trait Admission {
    /// Signature, challenge and eligibility. It may be asked twice.
    fn screen(&self, terms: &SaleTerms) -> Result<(), Refusal>;

    /// Asked once, when a new order is about to be made.
    fn make_room(&self) -> Result<(), Refusal>;
}

/// What a shopper's earlier orders mean for a purchase.
enum Standing {
    Repeat(Order),
    New { item: u16, latest: Option<Order> },
}

impl Sale {
    /// Brings into the cache what the look-ups of these shoppers will read. It writes nothing shared.
    pub fn prefetch<'a>(&self, users: impl Iterator<Item = &'a str>) {
        self.book.prefetch(users);
    }

    /// Finds or makes the order, and hands it to `show` while it cannot change.
    pub fn purchase<T>(
        &self,
        purchase: &Purchase<'_>,
        admission: &impl Admission,
        call: &mut Call,
        show: impl FnOnce(Bought, &OrderView<'_>) -> T,
    ) -> Result<T, Refusal> {
        let shopper = self.book.key(purchase.user);
        let (mut line, mut stripe) = (None, self.book.lock(shopper.stripe));
        let mut standing = self.assess(&stripe, shopper, purchase, admission, call)?;
        // Most refusals have left by now, without ever touching the line's lock.
        if stripe.rules.lined {
            line = self.line.try_lock();
            if line.is_none() {
                drop(stripe);
                (line, stripe) = self.lock(shopper.stripe);
            }
            standing = self.assess(&stripe, shopper, purchase, admission, call)?;
        }
        let (bought, order) = match standing {
            Standing::Repeat(order) => (Bought::Repeat, order),
            Standing::New { item, latest } => {
                admission.make_room()?;
                let locks = (line.as_deref_mut(), &mut *stripe);
                (Bought::New, self.create(locks, (shopper, latest), purchase, item, call)?)
            }
        };
        Ok(show(bought, &self.view((line.as_deref_mut(), &stripe), &order, call)))
    }

    /// Everything that can be decided without changing anything.
    #[inline(always)]
    fn assess(
        &self,
        stripe: &Stripe,
        shopper: ShopperKey<'_>,
        purchase: &Purchase<'_>,
        admission: &impl Admission,
        call: &mut Call,
    ) -> Result<Standing, Refusal> {
        let (rules, quantity) = (&*stripe.rules, u64::from(purchase.quantity));
        let item = rules.find_item(purchase.sku).or_else(|refusal| {
            // The request may be a retry from when the sale had only its first item.
            let mut orders = stripe.orders_of(shopper, &self.rows);
            let is_retry = |key| orders.any(|order| order.key_hash == key_hash(key));
            let is_retry = refusal == Refusal::SkuRequired && purchase.key.is_some_and(is_retry);
            if is_retry { Ok(0) } else { Err(refusal) }
        })?;
        let (mut latest, mut live_units, mut dead_orders, mut entered) = (None, 0, 0, false);
        for order in stripe.orders_of(shopper, &self.rows) {
            call.reveal(order.seq);
            let same_goods = order.item == item && order.quantity == purchase.quantity;
            match purchase.key.map(|key| key_hash(key) == order.key_hash) {
                Some(true) if same_goods => return Ok(Standing::Repeat(order)),
                Some(true) => return Err(Refusal::KeyReused),
                None if same_goods && is_live(order.state) => return Ok(Standing::Repeat(order)),
                _ if is_live(order.state) => live_units += u64::from(order.quantity),
                _ => dead_orders += 1,
            }
            entered |= order.state == State::Entered;
            latest.get_or_insert(order);
        }
        admission.screen(&rules.terms)?;
        rules.check_open(call.now)?;
        if entered
            || live_units + quantity > rules.terms.per_user
            || dead_orders > rules.terms.max_reorders
        {
            return Err(Refusal::LimitReached);
        }
        match rules.draw_phase() {
            DrawPhase::Open if rules.terms.draw_closes_at() > Some(call.now) => {}
            DrawPhase::Open | DrawPhase::Settling => return Err(Refusal::Drawing),
            DrawPhase::Settled => {
                let is_empty = rules.item(item).counters.free.is_empty(call.shard);
                if is_empty && !self.line_has_room(rules, item, quantity) {
                    return Err(refusal(rules, item, Shortage::Empty));
                }
            }
        }
        Ok(Standing::New { item, latest })
    }

    fn create(
        &self,
        (mut line, stripe): (Option<&mut Line>, &mut Stripe),
        (shopper, latest): (ShopperKey<'_>, Option<Order>),
        purchase: &Purchase<'_>,
        item: u16,
        call: &mut Call,
    ) -> Result<Order, Refusal> {
        let (rules, quantity) = (&*stripe.rules, u64::from(purchase.quantity));
        if self.next_order.load(Relaxed) >= rules.order_cap {
            return Err(Refusal::SaleFull);
        }
        let change = self.claim(line.as_deref_mut(), rules, (item, quantity), call)?;
        let next = |number: u32| (number < rules.order_cap).then_some(number + 1);
        let Ok(number) = self.next_order.fetch_update(Relaxed, Relaxed, next) else {
            // Another worker took the last number. Nobody can buy these units now anyway.
            if has_units(change.state) {
                rules.item(item).counters.free.give(call.shard, quantity);
            }
            return Err(Refusal::SaleFull);
        };
        let mut order = Order {
            number,
            tag: xxh3_64_with_seed(&number.to_le_bytes(), self.tag_seed),
            key_hash: purchase.key.map_or(0, key_hash),
            price: rules.terms.items[usize::from(item)].price,
            seq: 0,
            created_at: call.now,
            updated_at: call.now,
            expires_at: None,
            quantity: purchase.quantity,
            item,
            state: change.state,
            owner: stripe.enrol(shopper, latest.as_ref(), number),
            turn: 0,
        };
        self.change((line, stripe), &mut order, change, call);
        Ok(order)
    }

    /// Decides a new order's state, and takes its units if that state has any.
    fn claim(
        &self,
        line: Option<&mut Line>,
        rules: &Rules,
        (item, quantity): (u16, u64),
        call: &Call,
    ) -> Result<Change<'static>, Refusal> {
        let (terms, free) = (&rules.terms, &rules.item(item).counters.free);
        if rules.draw_phase() == DrawPhase::Open {
            let has_room = line.is_some_and(|line| u64::from(line.entries) < terms.max_entries);
            return has_room
                .then(|| Change::to(State::Entered, Cause::Created))
                .ok_or(Refusal::SaleFull);
        }
        if terms.deduct == Deduct::Payment {
            if terms.max_pending.is_some_and(|cap| self.pending.load(Relaxed) >= cap) {
                return Err(Refusal::SaleFull);
            }
            return match free.available() {
                0 => Err(refusal(rules, item, Shortage::Empty)),
                left if left < quantity => Err(Refusal::InsufficientStock),
                _ => Ok(Change::to(State::Pending, Cause::Created).until(rules.pay_by(call.now))),
            };
        }
        match free.take(call.shard, quantity) {
            Ok(()) => Ok(Self::grant(line, rules, Cause::Created, call.now)),
            Err(_) if self.line_has_room(rules, item, quantity) => {
                Ok(Self::enqueue(rules, Cause::Created, call.now))
            }
            Err(shortage) => Err(refusal(rules, item, shortage)),
        }
    }

    fn line_has_room(&self, rules: &Rules, index: u16, quantity: u64) -> bool {
        let item = rules.item(index);
        // Cooling units do not count, for the reason they cool: a follower may not know of them.
        let cooling = || match self.setup.return_delay_ms {
            0 => 0,
            _ => self.cooling.lock().units(index),
        };
        item.counters.waiting.load(Relaxed) < rules.terms.waitlist
            && quantity <= item.unpaid()
            && quantity + cooling() <= item.unpaid()
    }
}

fn refusal(rules: &Rules, item: u16, shortage: Shortage) -> Refusal {
    match shortage {
        Shortage::TooFew => Refusal::InsufficientStock,
        Shortage::Empty => Refusal::SoldOut {
            may_return: rules.terms.deduct != Deduct::Payment && rules.item(item).unpaid() > 0,
        },
    }
}

/// Stored in the journal, so the function is part of its format. Only one shopper's keys are ever
/// compared with each other, which is why 64 unkeyed bits are enough.
fn key_hash(key: &[u8]) -> u64 {
    xxh3_64(key).max(1)
}
