//! Products, hidden items and early access.

use doorbuster::{Moment, Period};

use super::*;

/// The sound sale, in which a shopper may have one shoe and one boot, and level 2 comes 1 s early.
fn a_drop() -> Case {
    let mut case = sound();
    let item = |sku, product| json!({"sku": sku, "product": product, "stock": 2});
    let items = [item("shoe", "court"), item("big-shoe", "court"), item("boot", "trail")];
    let products = json!([{"id": "court", "per_user": 1}, {"id": "trail", "per_user": 1}]);
    case.sale.items = serde_json::from_value(json!(items)).unwrap();
    case.sale.products = serde_json::from_value(products).unwrap();
    case.sale.per_user = 2;
    let members = json!([{"min_level": 2, "starts_at": Moment::from_ms(OPENING_MS - 1000)}]);
    case.sale.early_access = serde_json::from_value(members).unwrap();
    let counts = |sku: &str, available| ItemCounts { sku: sku.into(), available, held: 0 };
    case.record.counts.extend([counts("big-shoe", 2), counts("boot", 1)]);
    case.record.orders.push(another("ann", "boot", State::Paid, 50));

    case.record.orders.push(another("mia", "boot", State::Cancelled, -1000));
    case.told.levels.insert("mia".into(), 2);
    case.told.not_started = vec![(2, OPENING_MS - 1001), (1, OPENING_MS - 1)];
    case.told.early_passes = vec![(2, OPENING_MS - 1000)];
    case.told.limited.push(("cat".into(), "big-shoe".into(), 1));
    case
}

fn another(user: &str, sku: &str, state: State, at_ms: i64) -> Order {
    Order { id: format!("{sku}-{user}"), sku: sku.into(), ..order(user, state, at_ms, at_ms) }
}

#[test]
fn a_products_limit_a_hidden_item_and_a_shoppers_own_opening_are_checked() {
    let spoilers: [fn(&mut Case); 6] = [
        |case| case.record.orders.push(another("cat", "big-shoe", State::Pending, 9200)),
        |case| case.sale.per_user = 1,
        |case| case.told.limited.push(("cat".into(), "boot".into(), 1)),
        |case| case.sale.items[2].hidden = true,
        |case| case.told.levels = [("mia".into(), 1)].into(),
        |case| case.record.orders.push(another("mia", "big-shoe", State::Cancelled, -1001)),
    ];
    assert_each_breaks("limits kept", a_drop, &spoilers);
}

#[test]
fn a_draw_takes_one_entry_for_each_product() {
    let a_raffle = || {
        let mut case = a_drop();
        case.sale.draw = Some(Period::from_ms(100));
        case
    };
    let second: fn(&mut Case) =
        |case| case.record.orders.push(another("ann", "big-shoe", State::Cancelled, 60));
    assert_eq!(broken_in(a_drop(), second), [""; 0]);
    assert_each_breaks("limits kept", a_raffle, &[second]);
}

#[test]
fn a_late_not_started_and_an_early_pass_are_caught() {
    let spoilers: [fn(&mut Case); 3] = [
        |case| case.told.not_started.push((2, OPENING_MS - 500)),
        |case| case.told.not_started.push((0, OPENING_MS + 500)),
        |case| case.told.early_passes.push((1, OPENING_MS - 1)),
    ];
    assert_each_breaks("openings kept", a_drop, &spoilers);
}
