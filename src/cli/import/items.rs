//! A table's rows as edits to a sale's items.

use std::collections::HashMap;

use anyhow::ensure;
use serde_json::{Value, json};

use super::products::Products;
use crate::cli::spreadsheet::{Column, Notation, Problem, Row, Table};
use crate::terms::{ItemTerms, MAX_ITEMS, MAX_PRICE, MAX_STOCK, MAX_TEXT_BYTES, is_name};

pub struct Importer<'a> {
    pub sale: &'a str,
    /// With their stock as it is now.
    pub known: &'a [ItemTerms],
    pub currency: Option<&'a str>,
    pub notation: Notation,
    pub products: Products,
}

struct Columns {
    sku: Column,
    stock: Column,
    product: Option<Column>,
    title: Option<Column>,
    price: Option<Column>,
}

impl Importer<'_> {
    pub fn read(&mut self, table: &Table<'_>) -> anyhow::Result<Vec<Value>> {
        let with_currency = format!("price {}", self.currency.unwrap_or_default());
        let columns = Columns {
            sku: table.required("sku")?,
            stock: table.required("stock")?,
            product: table.optional(&["product"])?,
            title: table.optional(&["title"])?,
            price: table.optional(&["price", &with_currency])?,
        };
        let Columns { sku, stock, product, title, price } = columns;
        let ignored = table.names_except(&[Some(sku), Some(stock), product, title, price]);
        if !ignored.is_empty() {
            eprintln!("note: these columns are ignored: {ignored}");
        }
        if price.is_some() && self.currency.is_none() {
            eprintln!("note: the sale has no currency, so prices are read with two decimals");
        }

        let (mut items, mut lines, mut rows) = (Vec::new(), HashMap::new(), 0);
        let read = table.each_row(|row| {
            rows += 1;
            if rows > MAX_ITEMS {
                return Ok(());
            }
            let id = self.sku(row, sku)?;
            if let Some(first) = lines.insert(id.to_owned(), row.line) {
                return Err(row.problem(sku, format!("is also on line {first}; keep one row")));
            }
            items.push(self.item(id, row, &columns)?);
            Ok(())
        });
        ensure!(
            rows <= MAX_ITEMS,
            "the file has {rows} rows, and a sale at most {MAX_ITEMS} items"
        );
        read?;
        // Merged cells are saved like this, and an item with no product escapes a product's limit.
        for (key, _) in [("product", product), ("price", price)].iter().filter(|it| it.1.is_some())
        {
            let lacks = |item: &&Value| item["stock"].is_u64() && item[key].is_null();
            if let Some(first) = items.iter().find(lacks) {
                let (count, sku) = (items.iter().filter(lacks).count(), &first["sku"]);
                eprintln!("note: new items with no {key}: {count}, the first being {sku}");
            }
        }
        Ok(items)
    }

    fn sku<'r>(&self, row: &Row<'r>, column: Column) -> Result<&'r str, Problem> {
        let sku = row.id(column, MAX_TEXT_BYTES)?;
        if !is_name(sku) {
            let fix = "will not do; use 1 to 64 of A-Z a-z 0-9 . _ - (other text belongs in title)";
            return Err(row.problem(column, fix));
        }
        // A spreadsheet drops leading zeros, and a second item would put the stock on sale twice.
        let is_like = |item: &&ItemTerms| {
            item.sku.trim_start_matches('0').eq_ignore_ascii_case(sku.trim_start_matches('0'))
        };
        match self.known.iter().find(is_like) {
            Some(like) if self.known.iter().all(|item| item.sku != sku) => {
                Err(row.problem(column, format!("is nearly the sale's {:?}; write that", like.sku)))
            }
            _ => Ok(sku),
        }
    }

    /// An empty cell leaves a known item's value as it is.
    fn item(&mut self, sku: &str, row: &Row<'_>, columns: &Columns) -> Result<Value, Problem> {
        let known = self.known.iter().find(|item| item.sku == sku);
        let filled = |column: Option<Column>| column.filter(|&it| !row.cell(it).is_empty());
        let text = |column| match row.cell(column) {
            cell if cell.len() <= MAX_TEXT_BYTES => Ok(cell),
            _ => Err(row.problem(column, format!("is longer than {MAX_TEXT_BYTES} bytes"))),
        };
        let mut item = json!({ "sku": sku });
        if let Some(column) = filled(columns.price) {
            item["price"] =
                self.price(row.cell(column)).map_err(|why| row.problem(column, why))?.into();
        }
        let stock = self.new_stock(row.cell(columns.stock), known);
        if let Some(stock) = stock.map_err(|why| row.problem(columns.stock, why))? {
            item["stock"] = stock.into();
        }
        if let Some(column) = filled(columns.title) {
            item["title"] = text(column)?.into();
        }
        if let Some(column) = filled(columns.product) {
            let id =
                self.products.id_for(text(column)?, known.and_then(|it| it.product.as_deref()));
            item["product"] = id.map_err(|why| row.problem(column, why))?.into();
        }
        Ok(item)
    }

    fn price(&self, cell: &str) -> Result<u64, String> {
        match u64::try_from(self.notation.amount(cell, self.currency)?) {
            Ok(price @ ..=MAX_PRICE) => Ok(price),
            Ok(_) => Err("is too large".into()),
            Err(_) => Err("is negative".into()),
        }
    }

    /// `None` for a known item, whose stock is never sent.
    fn new_stock(&self, cell: &str, known: Option<&ItemTerms>) -> Result<Option<u64>, String> {
        if cell.is_empty() {
            return known.map(|_| None).ok_or_else(|| "must be filled in for a new item".into());
        }
        match (self.notation.count(cell)?, known) {
            (stock, _) if stock > MAX_STOCK => Err(format!("is more than {MAX_STOCK}")),
            (stock, None) => Ok(Some(stock)),
            (stock, Some(item)) if stock == item.stock => Ok(None),
            (stock, Some(ItemTerms { sku, stock: now, .. })) => Err(format!(
                "is not the item's stock of {now}, which an import never changes; write {now}, or \
                 first run `doorbuster restock {} --sku {sku} --delta {}`",
                self.sale,
                stock as i64 - *now as i64
            )),
        }
    }
}
