//! The files with which a shop would start the morning after a rehearsed sale.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use doorbuster::major_units;

use super::evidence::{Record, Told};

const BOTS: usize = 200;

/// No id here needs quoting.
pub fn write_files(folder: &Path, told: &Told, record: &Record, seed: u64) -> Result<()> {
    let mut payments = String::from("payment_id,order_id,amount,currency\n");
    for (id, payment) in BTreeMap::from_iter(told.payments.iter().map(|it| (&it.id, it))) {
        let currency = payment.currency.as_deref();
        let amount = payment.amount.map(|amount| major_units(amount.into(), currency));
        let (amount, currency) = (amount.unwrap_or_default(), currency.unwrap_or_default());
        payments += &format!("{id},{},{amount},{currency}\n", payment.order);
    }
    fs::write(folder.join("payments.csv"), payments)?;

    let users = BTreeSet::from_iter(record.orders.iter().map(|order| order.user.as_str()));
    let mut users = Vec::from_iter(users.into_iter().filter(|&it| !record.blocked.contains(it)));
    fastrand::Rng::with_seed(seed).shuffle(&mut users);
    users.truncate(BOTS.min(users.len() / 2));
    let bots = String::from_iter(["user"].iter().chain(&users).map(|line| format!("{line}\n")));
    Ok(fs::write(folder.join("bots.csv"), bots)?)
}
