//! `doorbuster export`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufWriter, Write};

use super::archive::replay_with_archive;
use super::spreadsheet::as_text;
use crate::api::OrderJson;
use crate::clock::rfc3339;
use crate::config::Config;
use crate::event::{Event, OrderEvent, OrderRecord};
use crate::terms::{Labels, SaleTerms};

const COLUMNS: [&str; 13] = [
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
    "product",
    "currency",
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
    /// For a spreadsheet: text that it would read as a formula, number or date gets a leading '
    Csv,
    /// One JSON object a line, with every value exact
    Jsonl,
}

/// A sale's order numbers have few gaps, so one entry of the map serves this many.
const GROUP: u32 = 32;

/// Each order is kept encoded, which is its most compact form.
#[derive(Default)]
struct LatestOrders {
    /// By the sale's number, and the order's divided by `GROUP`.
    groups: BTreeMap<(u32, u32), Box<Group>>,
    scratch: Vec<u8>,
}

type Group = [Option<Box<[u8]>>; GROUP as usize];

impl LatestOrders {
    fn put(&mut self, change: &OrderEvent<'_>) {
        self.scratch.clear();
        Event::Order(OrderEvent { key_hash: None, payment: None, by: None, ..*change })
            .encode(&mut self.scratch);
        let id = change.order.id;
        let group = self.groups.entry((id.sale, id.number / GROUP)).or_default();
        group[(id.number % GROUP) as usize] = Some(self.scratch[..].into());
    }

    fn by_id(&self) -> impl Iterator<Item = OrderRecord<'_>> {
        let encoded = self.groups.values().flat_map(|group| group.iter().flatten());
        encoded.filter_map(|bytes| match Event::decode(&mut &bytes[..]) {
            Some(Event::Order(change)) => Some(change.order),
            _ => None,
        })
    }
}

pub fn run(config: &Config, options: &Options) -> anyhow::Result<()> {
    let is_csv = matches!(options.format, Format::Csv);
    anyhow::ensure!(is_csv || !options.bom, "--bom is only for --format csv");
    let (mut latest, mut labels) = (LatestOrders::default(), HashMap::new());
    let wanted = |sale: &str| options.sale.as_ref().is_none_or(|wanted| wanted == sale);
    replay_with_archive(config, wanted, &mut |_, event| {
        match event {
            Event::Order(change) if wanted(change.order.sale) => latest.put(change),
            Event::SaleDefined { sale, number, terms, .. } if wanted(sale) => {
                let terms = SaleTerms::from_stored(terms).map_err(|error| error.to_string())?;
                labels.insert(*number, Labels::of(&terms));
            }
            _ => {}
        }
        Ok(())
    })?;
    if let Some(sale) = options.sale.as_ref().filter(|_| labels.is_empty()) {
        anyhow::bail!("the journal has no sale \"{sale}\"");
    }
    let orders = latest.by_id().map(|order| (order, labels.get(&order.id.sale)));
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
    orders: impl Iterator<Item = (OrderRecord<'a>, Option<&'a Labels>)>,
    out: &mut impl Write,
) -> io::Result<()> {
    for (order, labels) in orders {
        serde_json::to_writer(&mut *out, &OrderJson::from(order).labelled(labels))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

fn write_csv<'a>(
    orders: impl Iterator<Item = (OrderRecord<'a>, Option<&'a Labels>)>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    csv.write_record(COLUMNS).map_err(as_io)?;
    for (order, labels) in orders {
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
            labels.and_then(|labels| labels.product(order.sku)).map(as_text),
            labels.and_then(Labels::currency),
        );
        csv.serialize(row).map_err(as_io)?;
    }
    csv.flush()
}
