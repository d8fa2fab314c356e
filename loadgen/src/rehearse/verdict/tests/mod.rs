//! Each test spoils one thing in a sound sale, and expects exactly the promises it breaks.

mod drop;
mod shop;

use doorbuster::Deduct;
use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::rehearse::evidence::{Attempt, Charge, Entry, ItemCounts, Payment};

const OPENING_MS: u64 = 1_800_000_000_000;

struct Case {
    sale: SaleTerms,
    told: Told,
    record: Record,
}

fn order(user: &str, state: State, created_ms: i64, updated_ms: i64) -> Order {
    let at = |ms| Timestamp::from_millisecond(OPENING_MS as i64 + ms).unwrap();
    Order {
        id: format!("order-{user}"),
        sku: "shoe".into(),
        user: user.into(),
        quantity: 1,
        price: Some(100),
        state,
        created_at: at(created_ms),
        updated_at: at(updated_ms),
        expires_at: None,
        payment_id: (state == State::Paid).then(|| format!("payment-{user}")),
        refunded_quantity: 0,
    }
}

impl Case {
    /// Reports a payment for `user`'s order. It is due a refund if there is a `reason`.
    fn pay(&mut self, user: &str, id: &str, charge: Charge, reason: Option<&str>) {
        let (order, amount) = (format!("order-{user}"), Some(100));
        self.record.payments.entry(order.clone()).or_default().push(Entry {
            payment_id: id.into(),
            verdict: if reason.is_some() { "refund_due" } else { "accepted" }.into(),
            refunded: false,
            refund_due: reason.is_some(),
            reason: reason.map(String::from),
            amount,
            currency: None,
        });
        self.record.refunds_due.extend(reason.map(|_| order.clone()));
        let (id, accepted) = (id.into(), Some(reason.is_none()));
        self.told.payments.push(Payment { order, id, charge, amount, currency: None, accepted });
    }
}

fn refusal_at(ms: u64) -> Attempt {
    Attempt { item: 0, quantity: 1, sent_ms: OPENING_MS + ms, answered_ms: OPENING_MS + ms + 5 }
}

/// Two units. Ann pays; Bob's hold runs out at 2 s; Cat takes that unit at 9 s and pays.
fn sound() -> Case {
    let sale = json!({
        "id": "drop", "starts_at": "2027-01-15T08:00:00Z", "ends_at": "2027-01-16T08:00:00Z",
        "items": [{"sku": "shoe", "stock": 2}],
    });
    let (ann, cat) = (order("ann", State::Paid, 0, 100), order("cat", State::Paid, 9000, 9100));
    let told = Told {
        orders: vec![ann.clone(), order("bob", State::Held, 10, 10), cat.clone()],
        refusals: vec![refusal_at(20), refusal_at(1990), refusal_at(9500)],
        keys_used: vec![("bob".into(), 1)],
        ..Told::default()
    };
    let record = Record {
        orders: vec![ann, order("bob", State::Expired, 10, 2010), cat],
        counts: vec![ItemCounts { sku: "shoe".into(), available: 0, held: 0 }],
        ..Record::default()
    };
    let mut case = Case { sale: serde_json::from_value(sale).unwrap(), told, record };
    case.pay("ann", "payment-ann", Charge::Full, None);
    case
}

fn broken_in(mut case: Case, spoil: impl FnOnce(&mut Case)) -> Vec<&'static str> {
    spoil(&mut case);
    let findings = judge(&case.sale, &case.told, &case.record);
    findings.iter().filter(|finding| !finding.kept).map(|finding| finding.promise).collect()
}

fn broken_by(spoil: impl FnOnce(&mut Case)) -> Vec<&'static str> {
    broken_in(sound(), spoil)
}

/// `sound` breaks no promise, and after any one of `spoilers` it breaks just this one.
fn assert_each_breaks(promise: &str, sound: fn() -> Case, spoilers: &[fn(&mut Case)]) {
    assert_eq!(broken_in(sound(), |_| {}), [""; 0]);
    for (index, spoil) in spoilers.iter().enumerate() {
        assert_eq!(broken_in(sound(), spoil), [promise], "spoiler {index}");
    }
}

#[test]
fn a_sound_sale_keeps_every_promise() {
    assert_eq!(broken_by(|_| {}), [""; 0]);
}

#[test]
fn an_order_missing_from_the_journal_is_lost() {
    let broken = broken_by(|case| case.told.orders.push(order("dan", State::Held, 30, 30)));
    assert_eq!(broken, ["nothing acknowledged lost"]);
}

#[test]
fn a_change_missing_from_the_journal_is_lost() {
    let spoilers: [fn(&mut Case); 4] = [
        |case| case.told.orders.push(order("bob", State::Cancelled, 10, 50)),
        |case| case.told.orders[1].user = "eve".into(),
        |case| case.record.payments.clear(),
        |case| case.told.payments[0].accepted = Some(false),
    ];
    for spoil in spoilers {
        assert_eq!(broken_by(spoil), ["nothing acknowledged lost"]);
    }
    let broken = broken_by(|case| case.record.orders[0].payment_id = Some("another".into()));
    assert_eq!(broken, ["nothing acknowledged lost", "payments accounted for"]);
}

#[test]
fn one_unit_too_many_is_an_oversell() {
    let broken = broken_by(|case| case.record.orders.push(order("dan", State::Paid, 30, 40)));
    assert_eq!(broken, ["no oversell"]);
}

#[test]
fn a_forgotten_payment_whose_unit_was_resold_is_both() {
    let broken = broken_by(|case| case.told.orders.push(order("bob", State::Paid, 10, 50)));
    assert_eq!(broken, ["no oversell", "nothing acknowledged lost"]);
}

#[test]
fn a_refusal_or_a_unit_that_nothing_explains_is_an_undersell() {
    let spoilers: [fn(&mut Case); 5] = [
        |case| case.told.refusals.push(refusal_at(5000)),
        |case| case.record.orders.push(order("dan", State::Lost, 30, 5000)),
        |case| case.record.counts[0].available = 1,
        |case| case.sale.deduct = Deduct::Payment,
        |case| {
            case.told.orders.clear();
            case.record.orders[2].state = State::Held;
        },
    ];
    for spoil in spoilers {
        assert_eq!(broken_by(spoil), ["no undersell"]);
    }
}

#[test]
fn a_crash_excuses_a_refusal_only_by_a_purchase_that_it_may_have_undone() {
    let with = |doubted_ms: std::ops::Range<u64>, crash_ms| {
        broken_by(|case| {
            let answered_ms = OPENING_MS + doubted_ms.end;
            case.told.in_doubt.push(Attempt { answered_ms, ..refusal_at(doubted_ms.start) });
            case.told.refusals.push(refusal_at(5000));
            case.record.crashes_ms.push(OPENING_MS + crash_ms);
        })
    };
    assert_eq!(with(4990..6000, 5500), [""; 0]);
    assert_eq!(with(4990..5200, 5500), ["no undersell"], "settled before the crash");
    assert_eq!(with(5300..6000, 5500), ["no undersell"], "sent after the refusal");
    assert_eq!(with(3000..6000, 3500), ["no undersell"], "undone long before the refusal");
}

#[test]
fn each_limit_is_checked() {
    let spoilers: [fn(&mut Case); 4] = [
        |case| {
            case.told.orders.pop();
            case.record.orders[2].user = "ann".into();
        },
        |case| case.record.orders.push(order("bot-7", State::Expired, 30, 40)),
        |case| case.record.orders.push(order("dan", State::Expired, -1, 40)),
        |case| {
            case.sale.release_rate = Some(1);
            for user in ["dan", "eve", "fay"] {
                case.told.orders.push(order(user, State::Held, 30, 30));
                case.record.orders.push(order(user, State::Cancelled, 30, 40));
            }
        },
    ];
    for spoil in spoilers {
        assert_eq!(broken_by(spoil), ["limits kept"]);
    }
}

#[test]
fn two_orders_from_one_key_are_caught() {
    let again = Order { id: "again".into(), ..order("bob", State::Expired, 20, 2020) };
    assert_eq!(broken_by(|case| case.record.orders.push(again)), ["retries counted once"]);
}

#[test]
fn a_failed_audit_and_a_strange_reply_fail_the_rehearsal() {
    let broken = broken_by(|case| {
        case.record.audit_failure = Some("damaged frame".into());
        case.told.surprises.add("500".into());
    });
    assert_eq!(broken, ["the audit passes", "every shopper answered"]);
}

#[test]
fn a_sell_out_needs_every_unit_paid_for() {
    let Case { sale, mut record, .. } = sound();
    assert!(sold_out(&sale, &record).kept);
    record.orders[2].state = State::Expired;
    assert!(!sold_out(&sale, &record).kept);
}
