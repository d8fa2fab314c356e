//! One shopper's way through the sale: the call they make next, and what they make of its reply.
//! There are no sockets and no clock here.

use serde::Deserialize;

use super::evidence::{Attempt, BOT_PREFIX, Order, Payment, State, Told, millis};
use super::script::Script;
use crate::credentials::Pass;
use crate::http::error_code;

const RETRY_MS: std::ops::Range<u64> = 100..300;
/// In a row: about a minute of 429s, 503s and dead connections.
const MOST_SETBACKS: u32 = 300;
const COMEBACKS: u8 = 4;

/// What a bot's purchase lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    Token,
    Level,
    Challenge,
    Signature,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Once,
    DoubleClick,
    HangUp,
}

pub enum Call {
    Pass,
    Buy { body: String, key: Option<usize>, pass: Option<Pass>, delivery: Delivery },
    Look { order: String },
    Cancel { order: String },
    Pay { order: String, payment: String },
    Refund { order: String, payment: String },
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

/// The replies to one call: two for a double click, none if they were lost.
pub struct Exchange {
    pub replies: Vec<Reply>,
    pub sent_ms: u64,
    pub answered_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Buy,
    Look,
    Cancel,
    /// The count of payment calls made so far.
    Pay(u8),
    Refund(u8),
}

#[derive(Clone, Copy, PartialEq)]
enum Checkout {
    Pay,
    PayLate,
    PayTwice,
    Cancel,
    WalkAway,
}

pub struct Shopper {
    pub number: u64,
    pub flaw: Option<Flaw>,
    random: fastrand::Rng,
    item: usize,
    quantity: u64,
    keyed: bool,
    delivery: Delivery,
    comebacks: u8,
    overbuys: bool,
    checkout: Checkout,
    step: Step,
    purchases: usize,
    setbacks: u32,
    /// When a call that may have taken units was sent, while its result is unknown.
    in_doubt_since_ms: Option<u64>,
    pass: Option<Pass>,
    order: Option<(String, State)>,
}

impl Shopper {
    pub fn new(number: u64, script: &Script) -> Self {
        let Script { sale, shares, .. } = script;
        let mut random = fastrand::Rng::with_seed(script.seed.rotate_left(32) ^ number).fork();
        let mut unit = random.u64(..script.stock.max(1));
        let item = sale.items.iter().position(|item| {
            let covers = unit < item.stock;
            unit = unit.saturating_sub(item.stock);
            covers
        });
        let flaws = [
            Some(Flaw::Token),
            (sale.min_level > 0).then_some(Flaw::Level),
            sale.challenge.map(|_| Flaw::Challenge),
            sale.signed.then_some(Flaw::Signature),
        ];
        let flaw = random.choice(flaws).flatten().unwrap_or(Flaw::Token);
        let deliveries =
            [(shares.double_click, Delivery::DoubleClick), (shares.lose_reply, Delivery::HangUp)];
        let checkouts = [
            (shares.walk_away, Checkout::WalkAway),
            (shares.cancel, Checkout::Cancel),
            (shares.pay_late, Checkout::PayLate),
            (shares.pay_twice, Checkout::PayTwice),
        ];
        Self {
            number,
            flaw: pick(&mut random, [(shares.bots, flaw)]),
            item: item.unwrap_or(0),
            quantity: random.u64(1..=sale.per_user.min(3)),
            keyed: random.bool(),
            delivery: pick(&mut random, deliveries).unwrap_or(Delivery::Once),
            comebacks: pick(&mut random, [(shares.come_back, COMEBACKS)]).unwrap_or(0),
            overbuys: random.f64() < shares.overbuy,
            checkout: pick(&mut random, checkouts).unwrap_or(Checkout::Pay),
            random,
            step: Step::Buy,
            purchases: 1,
            setbacks: 0,
            in_doubt_since_ms: None,
            pass: None,
            order: None,
        }
    }

    pub fn user(&self) -> String {
        format!("{}{}", if self.flaw.is_some() { BOT_PREFIX } else { "shopper-" }, self.number)
    }

    pub fn call(&self, script: &Script) -> Call {
        let order = self.order_id();
        match self.step {
            Step::Buy if self.needs_pass(script) => Call::Pass,
            Step::Buy => {
                let (sku, quantity) = (&script.sale.items[self.item].sku, self.quantity);
                Call::Buy {
                    body: format!(r#"{{"sku":"{sku}","quantity":{quantity}}}"#),
                    key: (self.keyed || self.purchases > 1).then_some(self.purchases),
                    pass: self.pass.clone(),
                    delivery: self.delivery,
                }
            }
            Step::Look => Call::Look { order },
            Step::Cancel => Call::Cancel { order },
            Step::Pay(nth) => Call::Pay { order, payment: self.payment_id(nth) },
            Step::Refund(nth) => Call::Refund { order, payment: self.payment_id(nth) },
        }
    }

    /// Takes in the replies to [`Self::call`]. Returns when to call next, or `None` when done.
    pub fn hear(
        &mut self,
        mut exchange: Exchange,
        script: &Script,
        told: &mut Told,
    ) -> Option<u64> {
        let buying = self.step == Step::Buy && !self.needs_pass(script);
        if buying {
            self.delivery = Delivery::Once;
        }
        // A refused pass is a refused purchase.
        for reply in &exchange.replies {
            if buying || (self.step == Step::Buy && reply.status != 200) {
                self.note_purchase(reply, &exchange, told);
            }
        }
        if buying || matches!(self.step, Step::Pay(_)) {
            self.note_doubt(&exchange, told);
        }
        // Of a double click's replies the shopper believes the better, but both are evidence.
        exchange.replies.sort_by_key(|reply| reply.status);
        for other in exchange.replies.iter().skip(1) {
            told.orders.extend(serde_json::from_slice(&other.body).ok());
        }
        let next = match exchange.replies.first() {
            Some(reply) => self.react(reply, exchange.answered_ms, script, told),
            None => self.suffer_setback("no reply", exchange.answered_ms, told),
        };
        // A signature is good for one moment only, so the next purchase needs the time afresh.
        self.pass.take_if(|_| buying);
        if next.is_none() && self.keyed && self.order.is_some() {
            told.keys_used.push((self.user(), self.purchases));
        }
        next
    }

    fn react(
        &mut self,
        reply: &Reply,
        now_ms: u64,
        script: &Script,
        told: &mut Told,
    ) -> Option<u64> {
        let code =
            if reply.status < 300 { String::new() } else { error_code(reply.status, &reply.body) };
        let is_bot = self.flaw.is_some();
        let next = match (self.step, code.as_str()) {
            (_, "unauthorized" | "not_eligible" | "bad_signature" | "challenge_required")
                if is_bot =>
            {
                None
            }
            // A rate-limit rule may ask for the challenge in place of a wait.
            (_, "rate_limited" | "challenge_required" | "overloaded" | "unavailable")
            | (Step::Buy, "not_started") => return self.suffer_setback(&code, now_ms, told),
            (Step::Buy, "") if self.needs_pass(script) => {
                self.pass = Some(self.read(reply, told)?);
                // Ahead of every other call, as the signature carries the time of this reply.
                return Some(0);
            }
            (Step::Buy, "sold_out") => self.come_back(reply, now_ms, script),
            (Step::Buy, "insufficient_stock" | "limit_reached" | "sale_full") => None,
            (Step::Pay(nth), "refund_due") => {
                self.note_payment(nth, false, told);
                self.step = Step::Refund(nth);
                Some(now_ms)
            }
            (_, "") => {
                let order = self.read(reply, told)?;
                self.follow(order, now_ms, script, told)
            }
            _ => self.report(reply, told),
        };
        self.setbacks = 0;
        next
    }

    /// Decides what to do about the order that a reply showed.
    fn follow(
        &mut self,
        order: Order,
        now_ms: u64,
        script: &Script,
        told: &mut Told,
    ) -> Option<u64> {
        let hold_ms = script.sale.hold.ms();
        let (state, expires_ms) = (order.state, order.expires_at.map(millis));
        let seen = Some((order.id.clone(), state));
        if self.order != seen {
            self.order = seen;
            told.orders.push(order);
        }
        match (self.step, state) {
            (Step::Pay(nth), _) => self.after_payment(nth, script, told).then_some(now_ms),
            (Step::Cancel | Step::Refund(_), _) => None,
            (_, State::Waiting) => {
                self.step = Step::Look;
                let drawn_ms =
                    script.sale.draw.map_or(0, |draw| script.sale.starts_at.ms() + draw.ms());
                Some(now_ms.max(drawn_ms) + self.random.u64(hold_ms / 8..=hold_ms / 4))
            }
            (_, State::Held | State::Pending) => {
                let cancels = self.checkout == Checkout::Cancel;
                self.step = if cancels { Step::Cancel } else { Step::Pay(0) };
                let pause_ms = self.random.u64(..=hold_ms / 4);
                match self.checkout {
                    Checkout::WalkAway => None,
                    Checkout::PayLate => Some(expires_ms.unwrap_or(now_ms + hold_ms) + pause_ms),
                    _ => Some(now_ms + pause_ms),
                }
            }
            _ => None,
        }
    }

    /// Returns whether the shopper has more to do.
    fn after_payment(&mut self, nth: u8, script: &Script, told: &mut Told) -> bool {
        self.note_payment(nth, true, told);
        if self.checkout == Checkout::PayTwice && nth < 2 {
            self.step = Step::Pay(nth + 1);
        } else if std::mem::take(&mut self.overbuys) {
            self.step = Step::Buy;
            self.purchases += 1;
            self.item = (self.item + 1) % script.sale.items.len();
            self.quantity = script.sale.per_user - self.quantity + 1;
        } else {
            return false;
        }
        true
    }

    fn come_back(&mut self, reply: &Reply, now_ms: u64, script: &Script) -> Option<u64> {
        #[derive(Deserialize)]
        struct SoldOut {
            may_return: bool,
        }
        self.comebacks = self.comebacks.checked_sub(1)?;
        let hold_ms = script.sale.hold.ms();
        let SoldOut { may_return } = serde_json::from_slice(&reply.body).ok()?;
        may_return.then(|| now_ms + self.random.u64(hold_ms / 4..=hold_ms / 2))
    }

    fn suffer_setback(&mut self, setback: &str, now_ms: u64, told: &mut Told) -> Option<u64> {
        self.setbacks += 1;
        if self.setbacks > MOST_SETBACKS {
            told.surprises.add(format!("{} gave up at {:?}: {setback}", self.user(), self.step));
            return None;
        }
        Some(now_ms + self.random.u64(RETRY_MS))
    }

    fn note_purchase(&self, reply: &Reply, exchange: &Exchange, told: &mut Told) {
        let outcome = crate::http::outcome(reply.status, &reply.body);
        if outcome == "sold_out" || outcome == "insufficient_stock" {
            told.refusals.push(self.attempt(exchange.sent_ms, exchange.answered_ms));
        }
        *told.outcomes.entry(outcome).or_default() += 1;
    }

    fn note_doubt(&mut self, exchange: &Exchange, told: &mut Told) {
        // A 403, a 429 or a 503 says nothing of what an earlier call did.
        if exchange.replies.iter().any(|reply| matches!(reply.status, 200..=202 | 409)) {
            let since_ms = self.in_doubt_since_ms.take();
            told.in_doubt.extend(since_ms.map(|since| self.attempt(since, exchange.answered_ms)));
        } else if exchange.replies.is_empty() {
            self.in_doubt_since_ms.get_or_insert(exchange.sent_ms);
        }
    }

    fn attempt(&self, sent_ms: u64, answered_ms: u64) -> Attempt {
        Attempt { item: self.item, quantity: self.quantity, sent_ms, answered_ms }
    }

    fn note_payment(&self, nth: u8, accepted: bool, told: &mut Told) {
        told.payments.push(Payment { order: self.order_id(), id: self.payment_id(nth), accepted });
    }

    fn read<'a, T: Deserialize<'a>>(&self, reply: &'a Reply, told: &mut Told) -> Option<T> {
        serde_json::from_slice(&reply.body).ok().or_else(|| self.report(reply, told))
    }

    /// A reply that makes no sense ends the shopper's visit.
    fn report<T>(&self, reply: &Reply, told: &mut Told) -> Option<T> {
        let (user, step, body) = (self.user(), self.step, String::from_utf8_lossy(&reply.body));
        told.surprises.add(format!("{user} at {step:?} got {} {body:.200}", reply.status));
        None
    }

    fn needs_pass(&self, script: &Script) -> bool {
        script.sale.signed && self.pass.is_none() && self.flaw != Some(Flaw::Signature)
    }

    fn order_id(&self) -> String {
        self.order.as_ref().map(|(id, _)| id.clone()).unwrap_or_default()
    }

    /// The second call repeats the first, as a payment provider's retry does. The third is new money.
    fn payment_id(&self, nth: u8) -> String {
        format!("payment-{}-{}-{}", self.number, self.purchases, nth / 2)
    }
}

/// Each choice with its share of the chances; `None` with what is left.
fn pick<T, const N: usize>(random: &mut fastrand::Rng, choices: [(f64, T); N]) -> Option<T> {
    let mut roll = random.f64();
    choices.into_iter().find_map(|(share, choice)| {
        roll -= share;
        (roll < 0.0).then_some(choice)
    })
}
