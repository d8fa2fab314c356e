//! The admin API's JSON, for people.

use std::io::{self, Write};

use serde_json::Value;

const COUNTS: [&str; 5] = ["stock", "available", "held", "paid", "waiting"];

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn sale(out: &mut impl Write, sale: &Value) -> io::Result<()> {
    let [id, state, starts_at, ends_at] =
        ["id", "state", "starts_at", "ends_at"].map(|field| text(&sale[field]));
    let pause = if state == "scheduled" && sale["paused"] == true { " and paused" } else { "" };
    writeln!(out, "{id}: {state}{pause} ({starts_at} to {ends_at})")?;
    for rule in list(&sale["early_access"]) {
        writeln!(out, "  from level {}: opens {}", rule["min_level"], text(&rule["starts_at"]))?;
    }
    let items = list(&sale["items"]);
    let width = items.iter().map(|item| text(&item["sku"]).len()).fold(3, usize::max);
    let mut row = |sku: &str, cells: [String; 5], product: &str, is_hidden: bool| {
        let cells = cells.map(|cell| format!("{cell:>11}")).concat();
        let remarks = [product, if is_hidden { "(hidden)" } else { "" }].join(" ");
        writeln!(out, "{}", format!("  {sku:width$}{cells}  {}", remarks.trim()).trim_end())
    };
    let has_products = items.iter().any(|item| item["product"].is_string());
    row("sku", COUNTS.map(String::from), if has_products { "product" } else { "" }, false)?;
    items.iter().try_for_each(|item| {
        let counts = COUNTS.map(|count| item[count].to_string());
        row(text(&item["sku"]), counts, text(&item["product"]), item["hidden"] == true)
    })
}

/// What an operator should act on.
pub fn concerns(out: &mut impl Write, status: &Value) -> io::Result<()> {
    writeln!(out, "refunds due: {}", status["refunds_due"])?;
    for (name, _) in
        status["switches"].as_object().into_iter().flatten().filter(|(_, on)| *on == false)
    {
        writeln!(out, "switched off: {name}")?;
    }
    for kind in ["sink", "webhook"] {
        for it in list(&status[format!("{kind}s")]) {
            let health = if it["connected"] == true { "delivering" } else { "FAILING" };
            writeln!(out, "{kind} {}: {health}, {} events behind", text(&it["name"]), it["lag"])?;
        }
    }
    Ok(())
}
