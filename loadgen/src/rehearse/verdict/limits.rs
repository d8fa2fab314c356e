//! Nobody got more, or sooner, than the sale's terms allow, and nobody was denied what they do.

use std::collections::HashMap;

use doorbuster::SaleTerms;

use super::{Finding, is_live, told_in};
use crate::rehearse::evidence::{BOT_PREFIX, Faults, Order, Record, State, Told, millis};

/// A busy worker judges a request by the time at which its turn began.
const TURN_SLACK_MS: u64 = 250;

pub fn limits_kept(sale: &SaleTerms, told: &Told, record: &Record) -> Finding {
    let mut breaches = Faults::default();
    let limits = Limits::of(sale);
    let mut orders_of: HashMap<&str, Vec<&Order>> = HashMap::new();
    for order in &record.orders {
        let Order { id, user, sku, .. } = order;
        if user.starts_with(BOT_PREFIX) {
            breaches.add(format!("{user} got order {id} past the sale's guards"));
        }
        if !limits.products.contains_key(sku.as_str()) {
            breaches.add(format!("order {id} is for {sku}, which is not on show"));
        }
        let level = told.levels.get(user).copied().unwrap_or(sale.min_level);
        if millis(order.created_at) < opening(sale, level) {
            breaches.add(format!("order {id} was made before the opening for level {level}"));
        }
        let earlier = orders_of.entry(user).or_default();
        let live = earlier.iter().copied().filter(|order| is_live(order));
        if is_live(order) && limits.are_passed(sku, order.units_left(), live, Order::units_left) {
            breaches.add(format!("{user}'s order {id} is past the sale's or its product's limit"));
        }
        if limits.is_entry(order) && limits.has_entered(sku, earlier) {
            breaches.add(format!("{user}'s order {id} is a second entry for one product"));
        }
        earlier.push(order);
    }
    // Any order of theirs may have been live at the time.
    for (user, sku, quantity) in &told.limited {
        let orders = orders_of.get(user.as_str()).map_or(&[][..], Vec::as_slice);
        if !limits.are_passed(sku, *quantity, orders.iter().copied(), |order| order.quantity)
            && !limits.has_entered(sku, orders)
            && orders.len() as u64 <= sale.max_reorders
        {
            breaches.add(format!("{user} was told limit_reached for {sku}, within every limit"));
        }
    }
    check_pace(sale, told, &mut breaches);
    let with_units = orders_of.values().filter(|orders| orders.iter().any(|it| is_live(it)));
    Finding::new("limits kept", with_units.count(), "shoppers with units", breaches)
}

pub fn openings_kept(sale: &SaleTerms, told: &Told) -> Finding {
    let mut breaches = Faults::default();
    for &(level, sent_ms) in &told.not_started {
        let late_ms = sent_ms.saturating_sub(opening(sale, level));
        if late_ms > TURN_SLACK_MS {
            breaches.add(format!("level {level} got not_started {late_ms} ms after its opening"));
        }
    }
    for &(level, given_ms) in &told.early_passes {
        if given_ms < opening(sale, level) {
            breaches.add(format!("level {level} got a pass before its opening"));
        }
    }
    let count = told.not_started.len() + told.early_passes.len();
    Finding::new("openings kept", count, "early calls", breaches)
}

fn opening(sale: &SaleTerms, level: i64) -> u64 {
    let reached = sale.early_access.iter().filter(|early| early.min_level <= level);
    reached.map(|early| early.starts_at.ms()).min().unwrap_or(sale.starts_at.ms())
}

fn check_pace(sale: &SaleTerms, told: &Told, breaches: &mut Faults) {
    let Some(rate) = sale.release_rate else { return };
    let mut released =
        Vec::from_iter(told_in(told, State::Held).map(|held| millis(held.updated_at)));
    released.sort_unstable();
    // A pace may save up a second's worth, and a restart forgets what was spent.
    let allowed = 2 * rate as usize + 1;
    if released.windows(allowed + 1).any(|run| run[allowed] - run[0] < 1000) {
        breaches.add(format!("over {allowed} winners in one second, at a pace of {rate}"));
    }
}

struct Limits<'a> {
    sale: &'a SaleTerms,
    /// The product of each SKU that is on show.
    products: HashMap<&'a str, Option<&'a str>>,
    per_product: HashMap<&'a str, u64>,
}

impl<'a> Limits<'a> {
    fn of(sale: &'a SaleTerms) -> Self {
        let shown = sale.items.iter().filter(|item| !item.hidden);
        let limited = sale.products.iter().filter_map(|it| Some((&*it.id, it.per_user?)));
        let products = shown.map(|item| (&*item.sku, item.product.as_deref())).collect();
        Self { sale, products, per_product: limited.collect() }
    }

    fn product(&self, sku: &str) -> Option<&'a str> {
        self.products.get(sku).copied().flatten()
    }

    /// Whether `quantity` of `sku` is too much for a shopper who has `units` of each of `others`.
    fn are_passed<'o>(
        &self,
        sku: &str,
        quantity: u64,
        others: impl Iterator<Item = &'o Order>,
        units: impl Fn(&Order) -> u64,
    ) -> bool {
        let (product, mut in_sale, mut in_product) = (self.product(sku), quantity, quantity);
        for other in others {
            in_sale += units(other);
            in_product += if self.product(&other.sku) == product { units(other) } else { 0 };
        }
        let limit = product.and_then(|product| self.per_product.get(product));
        in_sale > self.sale.per_user || limit.is_some_and(|&limit| in_product > limit)
    }

    fn is_entry(&self, order: &Order) -> bool {
        let closes_ms = self.sale.draw.map(|draw| self.sale.starts_at.ms() + draw.ms());
        closes_ms.is_some_and(|closes_ms| millis(order.created_at) < closes_ms)
    }

    /// Nobody here cancels an entry, so none makes room for another.
    fn has_entered(&self, sku: &str, orders: &[&Order]) -> bool {
        orders.iter().any(|it| self.is_entry(it) && self.product(&it.sku) == self.product(sku))
    }
}
