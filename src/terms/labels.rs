//! What an order shows of its sale's terms. Neither part changes once an order has it, so the
//! journal does not repeat them in each order's events.

use std::collections::HashMap;

use super::SaleTerms;

#[derive(Debug, Default)]
pub struct Labels {
    currency: Option<String>,
    product_of_sku: HashMap<String, String>,
}

impl Labels {
    pub fn of(terms: &SaleTerms) -> Self {
        let products =
            terms.items.iter().filter_map(|item| Some((item.sku.clone(), item.product.clone()?)));
        Self { currency: terms.currency.clone(), product_of_sku: products.collect() }
    }

    pub fn currency(&self) -> Option<&str> {
        self.currency.as_deref()
    }

    pub fn product(&self, sku: &str) -> Option<&str> {
        self.product_of_sku.get(sku).map(String::as_str)
    }
}
