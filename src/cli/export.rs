//! `doorbuster export`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use super::archive::replay_with_archive;
use crate::api::OrderJson;
use crate::clock::rfc3339;
use crate::config::Config;
use crate::event::{Event, OrderRecord};

const COLUMNS: [&str; 11] = [
    "id",
    "sale",
    "sku",
    "user",
    "quantity",
    "price",
    "state",
    "created_at",
    "updated_at",
    "expires_at",
    "payment_id",
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorbuster export --format csv --sale sneakers > orders.csv")]
pub struct Options {
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// Only this sale's orders
    #[arg(long, value_name = "ID")]
    sale: Option<String>,
    /// Start a CSV with a byte order mark, without which Excel garbles text that is not ASCII
    #[arg(long)]
    bom: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a spreadsheet: text that it would read as a formula or a number gets a leading '
    Csv,
    /// One JSON object a line, with every value exact
    Jsonl,
}

pub fn run(config: &Config, options: &Options) -> anyhow::Result<()> {
    let is_csv = matches!(options.format, Format::Csv);
    anyhow::ensure!(is_csv || !options.bom, "--bom is only for --format csv");
    // Each order's latest event is kept encoded, which is its most compact form.
    let (mut latest, mut encoded, mut found_sale) = (BTreeMap::new(), Vec::new(), false);
    let wanted = |sale: &str| options.sale.as_ref().is_none_or(|wanted| wanted == sale);
    replay_with_archive(config, wanted, &mut |_, event| {
        match event {
            Event::Order(change) if wanted(change.order.sale) => {
                encoded.clear();
                event.encode(&mut encoded);
                latest.insert(change.order.id, Box::<[u8]>::from(&encoded[..]));
            }
            Event::SaleDefined { sale, .. } => found_sale |= wanted(sale),
            _ => {}
        }
        Ok(())
    })?;
    if let Some(sale) = options.sale.as_ref().filter(|_| !found_sale) {
        anyhow::bail!("the journal has no sale \"{sale}\"");
    }
    let orders = latest.values().filter_map(|bytes| match Event::decode(&mut &bytes[..]) {
        Some(Event::Order(change)) => Some(change.order),
        _ => None,
    });
    let mut out = BufWriter::new(io::stdout().lock());
    if options.bom {
        out.write_all("\u{feff}".as_bytes())?;
    }
    match options.format {
        Format::Csv => write_csv(orders, &mut out)?,
        Format::Jsonl => write_json_lines(orders, &mut out)?,
    }
    Ok(out.flush()?)
}

fn write_json_lines<'a>(
    orders: impl Iterator<Item = OrderRecord<'a>>,
    out: &mut impl Write,
) -> io::Result<()> {
    for order in orders {
        serde_json::to_writer(&mut *out, &OrderJson::from(order))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

fn write_csv<'a>(
    orders: impl Iterator<Item = OrderRecord<'a>>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    csv.write_record(COLUMNS).map_err(as_io)?;
    for order in orders {
        let row = (
            order.id.to_string(),
            as_text(order.sale),
            as_text(order.sku),
            as_text(order.user),
            order.quantity,
            order.price,
            order.state.name(),
            rfc3339(order.created_at),
            rfc3339(order.updated_at),
            order.expires_at.map(rfc3339),
            order.payment_id.map(as_text),
        );
        csv.serialize(row).map_err(as_io)?;
    }
    csv.flush()
}

/// Marks text that a spreadsheet would run as a formula, or turn into a number or a date. Text that
/// starts with the mark gets one too, so dropping one leading `'` always restores the original.
fn as_text(text: &str) -> Cow<'_, str> {
    let formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_value = if text.contains(|c: char| c.is_ascii_digit()) {
        !text.contains(char::is_alphabetic) || text.trim().parse::<f64>().is_ok()
    } else {
        text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
    };
    let survives = text.len() < 12 && text.parse::<u64>().is_ok_and(|n| n.to_string() == text);
    if formula || text.starts_with(['\t', '\r', '\n', '\'']) || (is_value && !survives) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}
