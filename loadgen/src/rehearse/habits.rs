//! Who each shopper is, what they want and how they behave. The seed decides it all.

use fastrand::Rng;

use super::args::Shares;
use super::evidence::BOT_PREFIX;
use super::script::Script;

const COMEBACKS: u8 = 4;
const MOST_UNITS: u64 = 3;
const MOST_PRODUCTS: usize = 3;
/// How many items a shopper looks at in search of another product or size.
const ITEMS_BROWSED: usize = 16;
/// Scalpers with this many numbers in a row are found out together.
const RING: u64 = 10;

/// What is wrong with a bot's purchase.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    Token,
    Level,
    Challenge,
    Signature,
    HiddenItem,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Once,
    DoubleClick,
    HangUp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Checkout {
    Pay,
    PayLate,
    PayTwice,
    Cancel,
    WalkAway,
}

/// What the shop takes back of an order.
#[derive(Clone, Copy, PartialEq)]
pub enum Recall {
    VoidUnpaid,
    VoidPaid { restock: bool },
    RefundOne { restock: bool },
}

#[derive(Clone, Copy)]
pub struct Person {
    pub number: u64,
    pub level: i64,
    pub flaw: Option<Flaw>,
    /// Passes every guard, and is blocked later.
    pub is_scalper: bool,
}

impl Person {
    pub fn user(&self) -> String {
        match self.flaw {
            Some(_) => format!("{BOT_PREFIX}{}", self.number),
            None if self.is_scalper => scalper(self.number),
            None => format!("shopper-{}", self.number),
        }
    }

    /// A scalper and their accomplices.
    pub fn ring(&self) -> Vec<String> {
        let first = self.number / RING * RING;
        (first..first + RING).map(scalper).collect()
    }
}

fn scalper(number: u64) -> String {
    format!("scalper-{number}")
}

/// One of a person's browser tabs. Each is after one item, and they all buy at once.
pub struct Habits {
    pub person: Person,
    pub tab: usize,
    pub has_other_tabs: bool,
    pub random: Rng,
    pub item: usize,
    pub quantity: u64,
    pub keyed: bool,
    pub delivery: Delivery,
    pub comebacks: u8,
    pub overbuys: bool,
    pub checkout: Checkout,
    pub extends: bool,
    pub mispays: bool,
    pub loses_notice: bool,
    pub recall: Option<Recall>,
}

pub fn tabs_of(number: u64, script: &Script) -> Vec<Habits> {
    let Script { sale, shares, .. } = script;
    let seeded = |key: u64| Rng::with_seed(script.seed.rotate_left(32) ^ key).fork();
    let mut random = seeded(number);
    let flaws = [
        Some(Flaw::Token),
        (sale.min_level > 0).then_some(Flaw::Level),
        sale.challenge.map(|_| Flaw::Challenge),
        sale.signed.then_some(Flaw::Signature),
        sale.items.iter().any(|item| item.hidden).then_some(Flaw::HiddenItem),
    ];
    let flaw = random.choice(flaws).flatten().unwrap_or(Flaw::Token);
    let flaw = pick(&mut random, [(shares.bots, flaw)]);
    // Members are few enough to leave something for the crowd at the opening.
    let level = random.choice(&script.levels).filter(|_| number < script.stock);
    let person = Person {
        number,
        level: level.copied().unwrap_or(sale.min_level),
        flaw,
        is_scalper: flaw.is_none() && seeded(!(number / RING)).f64() < shares.scalpers,
    };
    let overbuys = random.f64() < shares.overbuy;
    let items = match flaw {
        Some(Flaw::HiddenItem) => Vec::from_iter(sale.items.iter().position(|item| item.hidden)),
        _ => wishes(script, overbuys, &mut random),
    };
    let has_other_tabs = items.len() > 1;
    // Without a key, one tab's purchase could be taken for a repeat of another's.
    let keyed = has_other_tabs || random.bool();
    let habits = |(tab, item)| {
        let most_units = script.limit_of(item).min(MOST_UNITS);
        let tab = Habits::new(person, tab, item, most_units, shares, random.fork());
        Habits { has_other_tabs, keyed, overbuys, ..tab }
    };
    items.into_iter().enumerate().map(habits).collect()
}

/// An item, perhaps one each of other products, and for an overbuyer a second size of the first.
fn wishes(script: &Script, overbuys: bool, random: &mut Rng) -> Vec<usize> {
    let product = |item: usize| script.sale.items[item].product.as_ref();
    let first = script.item_by_stock(random);
    let mut wishes = vec![first];
    if script.sale.products.is_empty() {
        return wishes;
    }
    if random.f64() < script.shares.several {
        for item in (0..ITEMS_BROWSED).map(|_| script.item_by_stock(random)) {
            let is_new = wishes.iter().all(|&wish| product(wish) != product(item));
            wishes.extend((is_new && wishes.len() < MOST_PRODUCTS).then_some(item));
        }
    }
    if overbuys {
        let mut browsed = (0..ITEMS_BROWSED).map(|_| script.item_by_stock(random));
        wishes.extend(browsed.find(|&item| item != first && product(item) == product(first)));
    }
    wishes
}

impl Habits {
    fn new(
        person: Person,
        tab: usize,
        item: usize,
        most_units: u64,
        shares: &Shares,
        mut random: Rng,
    ) -> Self {
        let deliveries =
            [(shares.double_click, Delivery::DoubleClick), (shares.lose_reply, Delivery::HangUp)];
        let checkouts = [
            (shares.walk_away, Checkout::WalkAway),
            (shares.cancel, Checkout::Cancel),
            (shares.pay_late, Checkout::PayLate),
            (shares.pay_twice, Checkout::PayTwice),
        ];
        let restock = random.bool();
        let recalls = [
            (shares.void / 2.0, Recall::VoidUnpaid),
            (shares.void / 2.0, Recall::VoidPaid { restock }),
            (shares.refund_part, Recall::RefundOne { restock }),
        ];
        Self {
            person,
            tab,
            has_other_tabs: false,
            item,
            quantity: random.u64(1..=most_units),
            keyed: true,
            delivery: pick(&mut random, deliveries).unwrap_or(Delivery::Once),
            comebacks: pick(&mut random, [(shares.come_back, COMEBACKS)]).unwrap_or(0),
            overbuys: false,
            checkout: pick(&mut random, checkouts).unwrap_or(Checkout::Pay),
            extends: random.f64() < shares.extend,
            mispays: random.f64() < shares.mispay,
            loses_notice: random.f64() < shares.lose_notice,
            // A recall that raced with a block would leave in doubt which of them took the units.
            recall: pick(&mut random, recalls).filter(|_| !person.is_scalper),
            random,
        }
    }
}

/// Each choice with its share of the chances; `None` with what is left.
fn pick<T, const N: usize>(random: &mut Rng, choices: [(f64, T); N]) -> Option<T> {
    let mut roll = random.f64();
    choices.into_iter().find_map(|(share, choice)| {
        roll -= share;
        (roll < 0.0).then_some(choice)
    })
}
