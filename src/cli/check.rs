//! `doorbuster check`.

use std::io::Write;

use anyhow::Context;

use crate::clock::{LATEST, wall_ms};
use crate::config::Config;
use crate::database::check_url;
use crate::server::{DryRun, dry_run};

pub fn run(config: &Config) -> anyhow::Result<()> {
    check_database_urls(config)?;
    let DryRun { tls, warnings, unchecked } = dry_run(config, wall_ms())?;
    let mut out = std::io::stdout().lock();
    for certificate in &tls.certificates {
        let until = jiff::Timestamp::from_millisecond(certificate.until.min(LATEST) as i64)?;
        writeln!(out, "certificate of [{}]: expires {until}", certificate.table)?;
    }
    for sale in &config.sales {
        let stock: u64 = sale.items.iter().map(|item| item.stock).sum();
        let title = sale.title.as_ref().map(|title| format!(" \"{title}\"")).unwrap_or_default();
        writeln!(out, "sale {}{title}: stock {stock}, {} per shopper", sale.id, sale.per_user)?;
        for (label, moment) in [("starts", sale.starts_at), ("ends  ", sale.ends_at)] {
            let utc = jiff::Timestamp::from_millisecond(moment.ms() as i64)?;
            writeln!(out, "  {label} {utc}  ({moment})")?;
        }
        for item in &sale.items {
            let price = item.price.map(|price| format!(", price {price}")).unwrap_or_default();
            writeln!(out, "  item {}: stock {}{price}", item.sku, item.stock)?;
        }
        if sale.ends_at.ms() <= wall_ms() {
            eprintln!("warning: the sale {} is already over", sale.id);
        }
    }
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    unchecked.iter().for_each(|what| eprintln!("not checked: {what}"));
    Ok(writeln!(out, "The config is valid.")?)
}

fn check_database_urls(config: &Config) -> anyhow::Result<()> {
    let journal = config.journal.url.iter().map(|url| ("journal.url".to_owned(), url));
    let sinks = config.sinks.iter().enumerate();
    for (key, url) in journal.chain(sinks.map(|(n, sink)| (format!("sink[{n}].url"), &sink.url))) {
        for option in check_url(url).with_context(|| key.clone())? {
            eprintln!("warning: {key}: `{option}` has no effect");
        }
    }
    Ok(())
}
