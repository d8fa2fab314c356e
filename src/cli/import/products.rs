//! Which product a cell means.

use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::Object;
use crate::terms::{ProductTerms, is_name};

/// The sale's products, and then those that the file brings.
pub struct Products {
    all: Vec<Product>,
    declared: usize,
}

struct Product {
    id: String,
    title: Option<String>,
    folded_title: Option<String>,
}

impl Product {
    fn new(id: String, title: Option<String>) -> Self {
        Self { id, folded_title: title.as_deref().map(folded), title }
    }
}

impl Products {
    pub fn new(declared: &[ProductTerms]) -> Self {
        let all = declared.iter().map(|it| Product::new(it.id.clone(), it.title.clone()));
        Self { all: all.collect(), declared: declared.len() }
    }

    /// `present` is the product that the row's item has now.
    pub fn id_for(&mut self, cell: &str, present: Option<&str>) -> Result<String, String> {
        if self.all.iter().any(|product| product.id == cell) {
            return Ok(cell.into());
        }
        let (name, id) = (folded(cell), id_from(&composed(cell)));
        let is_meant = |product: &&Product| {
            // The shop may have retitled a product that an earlier import made from this cell.
            let keeps_id = product.title.is_none() || present == Some(&id);
            product.folded_title.as_ref() == Some(&name)
                || product.id.eq_ignore_ascii_case(&name)
                || product.id == id && keeps_id
        };
        match self.all.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [one] => Ok(one.id.clone()),
            [a, b, ..] => Err(format!("could be {:?} or {:?}; write the product's id", a.id, b.id)),
            [] => {
                let is_taken = self.all.iter().any(|product| product.id == id);
                let id = if is_taken { with_checksum(&id, cell) } else { id };
                self.all.push(Product::new(id.clone(), Some(cell.into())));
                Ok(id)
            }
        }
    }

    /// The titles of those that the file brings.
    pub fn new_titles(&self) -> impl Iterator<Item = &str> {
        self.all[self.declared..].iter().filter_map(|product| product.title.as_deref())
    }

    pub fn add_new_to(&self, edit: &mut Object) {
        for Product { id, title, .. } in &self.all[self.declared..] {
            if let Value::Array(products) = edit.entry("products").or_insert(json!([])) {
                products.push(json!({ "id": id, "title": title }));
            }
        }
    }
}

/// An accent can be saved with its letter or after it, and both look the same.
fn composed(title: &str) -> String {
    title.nfc().collect()
}

fn folded(title: &str) -> String {
    composed(title).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// "Court Classic" is `court-classic`.
fn id_from(title: &str) -> String {
    if is_name(title) {
        return title.into();
    }
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("-").to_ascii_lowercase() {
        id if is_name(&id) => id,
        id => with_checksum(if id.is_empty() { "product" } else { &id }, title),
    }
}

fn with_checksum(stem: &str, title: &str) -> String {
    format!("{stem:.55}-{:08x}", crc32fast::hash(folded(title).as_bytes()))
}
