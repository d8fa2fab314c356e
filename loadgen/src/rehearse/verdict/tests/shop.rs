//! Amounts, refunds, extensions, voids and blocks.

use super::*;

/// Ann has also paid short, in another currency and twice, and has had the last of those back.
/// Bob's payment was never reported.
fn muddled() -> Case {
    let mut case = sound();
    case.pay("ann", "short", Charge::Short, Some("short_amount"));
    case.pay("ann", "foreign", Charge::Foreign, Some("wrong_currency"));
    case.pay("ann", "doubled", Charge::Doubled, Some("already_paid"));
    case.told.refunds.insert("doubled".into());
    (anns(&mut case)[3].refunded, anns(&mut case)[3].refund_due) = (true, false);
    let (order, id) = ("order-bob".into(), "lost".into());
    let lost = Payment { order, id, accepted: None, ..case.told.payments[0].clone() };
    case.told.payments.push(lost);
    case
}

fn anns(case: &mut Case) -> &mut Vec<Entry> {
    case.record.payments.get_mut("order-ann").unwrap()
}

#[test]
fn a_payment_that_is_misjudged_miscounted_or_forgotten_is_caught() {
    let spoilers: [fn(&mut Case); 11] = [
        |case| case.told.payments[0].charge = Charge::Short,
        |case| case.told.payments[0].charge = Charge::Foreign,
        |case| case.told.payments[1].charge = Charge::Full,
        |case| anns(case)[1].amount = None,
        |case| anns(case)[2].currency = Some("EUR".into()),
        |case| anns(case)[1].refund_due = false,
        |case| anns(case)[0].refund_due = true,
        |case| anns(case)[3].refunded = false,
        |case| anns(case).extend_from_within(..1),
        |case| case.told.payments[1].accepted = None,
        |case| case.record.refunds_due.clear(),
    ];
    assert_each_breaks("payments accounted for", muddled, &spoilers);
}

/// Ann's paid order is voided at 12 s.
fn voided(restock: bool) -> Case {
    let mut case = sound();
    case.told.recalls.insert("order-ann".into(), Change::Void { restock });
    case.record.orders[0] = Order { state: State::Voided, ..order("ann", State::Paid, 0, 12_000) };
    anns(&mut case)[0].refund_due = true;
    case.record.refunds_due.insert("order-ann".into());
    case.record.counts[0].available = restock.into();
    case
}

/// As `voided`, but by a block.
fn blocked() -> Case {
    let mut case = voided(true);
    case.told.recalls.clear();
    case.told.blocked.insert("ann".into(), OPENING_MS + 12_001);
    case.record.blocked.insert("ann".into());
    case
}

/// Ann had two of three units, and one is refunded at 12 s.
fn part_refunded(restock: bool) -> Case {
    let mut case = sound();
    (case.sale.per_user, case.sale.items[0].stock, case.told.orders[0].quantity) = (2, 3, 2);
    let refund = Change::RefundOne { payment: "payment-ann".into(), restock };
    case.told.recalls.insert("order-ann".into(), refund);
    case.record.orders[0] =
        Order { quantity: 2, refunded_quantity: 1, ..order("ann", State::Paid, 0, 12_000) };
    case.record.counts[0].available = restock.into();
    case
}

#[test]
fn units_that_are_restocked_must_be_on_sale_and_those_written_off_must_not() {
    for restocked in [|| voided(true), || part_refunded(true), blocked] {
        let spoilers: [fn(&mut Case); 2] = [
            |case| case.record.counts[0].available = 0,
            |case| case.told.refusals.push(refusal_at(14_000)),
        ];
        assert_each_breaks("no undersell", restocked, &spoilers);
    }
    for written_off in [|| voided(false), || part_refunded(false)] {
        assert_eq!(
            broken_in(written_off(), |it| it.told.refusals.push(refusal_at(14_000))),
            [""; 0]
        );
        let resold: fn(&mut Case) =
            |case| case.record.orders.push(order("dan", State::Paid, 14_000, 14_100));
        assert_each_breaks("no oversell", written_off, &[resold]);
    }
}

#[test]
fn a_voided_orders_payment_must_be_due_a_refund() {
    let forgotten: fn(&mut Case) = |case| {
        anns(case)[0].refund_due = false;
        case.record.refunds_due.clear();
    };
    assert_each_breaks("payments accounted for", || voided(true), &[forgotten]);
}

#[test]
fn a_change_that_is_lost_doubled_or_unasked_for_is_caught() {
    const PROMISE: &str = "the shop's changes kept";
    let extended = || {
        let mut case = sound();
        case.told.extensions.insert("order-bob".into(), OPENING_MS + 2010);
        case
    };
    let spoilers: [fn(&mut Case); 5] = [
        |case| case.told.extensions = [("order-bob".into(), OPENING_MS + 2011)].into(),
        |case| case.told.recalls = [("order-bob".into(), Change::Void { restock: true })].into(),
        |case| case.record.orders[1].state = State::Voided,
        |case| case.record.orders[0].refunded_quantity = 1,
        |case| case.record.blocked = ["cat".into()].into(),
    ];
    assert_each_breaks(PROMISE, extended, &spoilers);

    let spoilers: [fn(&mut Case); 2] = [
        |case| case.record.orders[0].refunded_quantity = 0,
        |case| case.record.orders[0].refunded_quantity = 2,
    ];
    assert_each_breaks(PROMISE, || part_refunded(true), &spoilers);

    fn again(state: State, at_ms: i64) -> Order {
        Order { id: "again".into(), ..order("ann", state, at_ms, at_ms) }
    }
    let spoilers: [fn(&mut Case); 3] = [
        |case| case.record.blocked.clear(),
        |case| case.record.orders.push(again(State::Pending, 11_000)),
        |case| case.record.orders.push(again(State::Expired, 13_000)),
    ];
    assert_each_breaks(PROMISE, blocked, &spoilers);
}
