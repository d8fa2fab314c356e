//! What a winner and the shop do about an order, as a list of steps.

use std::collections::VecDeque;

use super::evidence::{Change, Charge, Order, Payment, Told, millis};
use super::habits::{Checkout, Habits, Recall};
use super::script::Script;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Buy,
    /// Buys what would take the shopper past their limit.
    Overbuy,
    Look,
    Cancel,
    Pay(Payment),
    /// Refunds the payment with this id.
    Refund(String),
    Amend(Change),
    /// Blocks the shopper's whole ring, and voids their orders.
    Block,
    /// Makes no call until this time.
    Wait(u64),
}

/// The steps from winning `order` to paying for it, or not.
pub fn plan(
    order: &Order,
    habits: &mut Habits,
    now_ms: u64,
    script: &Script,
    told: &mut Told,
) -> VecDeque<Step> {
    let hold_ms = script.sale.hold.ms();
    let mut steps = VecDeque::new();
    let (mut ready_ms, mut deadline_ms) = (now_ms, order.expires_at.map(millis));
    if let Some(first_ms) = deadline_ms.filter(|_| habits.extends) {
        let until_ms = first_ms + hold_ms / 2;
        steps.extend(twice(Change::Extend { until_ms }));
        (ready_ms, deadline_ms) = (first_ms, Some(until_ms));
    }
    if habits.checkout == Checkout::PayLate {
        ready_ms = deadline_ms.unwrap_or(now_ms + hold_ms);
    }
    let pause = Step::Wait(ready_ms + habits.random.u64(..=hold_ms / 4));
    if habits.recall == Some(Recall::VoidUnpaid) {
        steps.extend(twice(Change::Void { restock: true }));
    }
    let payment = |charge| payment(order, charge, script);
    match habits.checkout {
        Checkout::WalkAway => {}
        Checkout::Cancel => steps.extend([pause, Step::Cancel]),
        _ if habits.loses_notice => told.payments.extend(payment(Charge::Full)),
        checkout => {
            let mistake = if habits.random.bool() { Charge::Short } else { Charge::Foreign };
            let mut charges = Vec::from_iter(habits.mispays.then_some(mistake));
            charges.push(Charge::Full);
            if checkout == Checkout::PayTwice {
                // The provider's retry of its notice, and then new money.
                charges.extend([Charge::Full, Charge::Doubled]);
            }
            steps.push_back(pause);
            steps.extend(charges.into_iter().filter_map(payment).map(Step::Pay));
        }
    }
    steps
}

/// The steps that follow the accepted payment with this id.
pub fn after_payment(id: &str, habits: &mut Habits) -> Vec<Step> {
    let mut steps = Vec::new();
    match habits.recall.take() {
        Some(Recall::VoidPaid { restock }) => {
            steps.extend(twice(Change::Void { restock }));
            steps.push(Step::Refund(id.to_owned()));
        }
        Some(Recall::RefundOne { restock }) => {
            steps.extend(twice(Change::RefundOne { payment: id.to_owned(), restock }));
        }
        Some(Recall::VoidUnpaid) | None => {}
    }
    steps.extend(std::mem::take(&mut habits.overbuys).then_some(Step::Overbuy));
    steps
}

/// The shop repeats each change, as one that had lost the reply would.
fn twice(change: Change) -> [Step; 2] {
    [Step::Amend(change.clone()), Step::Amend(change)]
}

/// `None` for a mistake that the sale has no price or currency to tell by.
fn payment(order: &Order, charge: Charge, script: &Script) -> Option<Payment> {
    let mut amount = order.price.and_then(|price| price.checked_mul(order.quantity));
    let mut currency = script.sale.currency.clone();
    match charge {
        Charge::Short => amount = Some(amount?.checked_sub(1)?),
        Charge::Foreign => currency = Some(if currency? == "EUR" { "USD" } else { "EUR" }.into()),
        Charge::Full | Charge::Doubled => {}
    }
    let id = format!("{}-{}", charge.name(), order.id);
    Some(Payment { order: order.id.clone(), id, charge, amount, currency, accepted: None })
}
