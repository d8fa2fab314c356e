//! Edits to a sale's terms. An edit is a JSON object holding only the fields that it sets.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::check::check_item_count;
use super::{InvalidValue, ItemTerms, SaleTerms};

type Object = Map<String, Value>;

impl SaleTerms {
    /// Terms from `edit` alone, or from `edit` laid over `base`. Items are matched by SKU, and
    /// `null` puts a field back to its default.
    pub(crate) fn edited(base: Option<&Self>, mut edit: Object) -> Result<Self, InvalidValue> {
        let changes = take_items(&mut edit)?;
        check_item_count(changes.len().max(1))?;
        let mut merged = base.map(object).unwrap_or_default();
        let mut items = take_items(&mut merged)?;
        let known = base.map(Self::item_places).unwrap_or_default();
        for change in changes {
            match change.get("sku").and_then(|sku| known.get(sku.as_str()?)) {
                Some(&place) => overlay(&mut items[place], change),
                None => items.push(change),
            }
        }
        overlay(&mut merged, edit);
        merged.insert("items".into(), items.into());
        let terms: Self =
            serde_path_to_error::deserialize(Value::Object(merged)).map_err(|error| match error
                .path()
                .to_string()
            {
                root if root == "." => InvalidValue::new("sale", error.inner().to_string()),
                key => InvalidValue::new(key, error.inner().to_string()),
            })?;
        terms.check()?;
        Ok(terms)
    }

    /// The edit that sets just what differs from `before`.
    pub(crate) fn changes_since(&self, before: &Self) -> Object {
        let mut edit = differences(object(before), object(self));
        let known = before.item_places();
        let items = self.items.iter().map(|item| {
            let old = known.get(&*item.sku).map(|&place| &before.items[place]);
            let mut change =
                old.map_or_else(|| item.stated(), |old| differences(object(old), object(item)));
            change.insert("sku".into(), item.sku.clone().into());
            change
        });
        edit.insert("items".into(), items.collect());
        edit
    }

    /// The edit that sets the items and nothing else.
    pub(crate) fn items_only(&self) -> Object {
        Object::from_iter([("items".into(), self.items.iter().map(ItemTerms::stated).collect())])
    }

    fn item_places(&self) -> HashMap<&str, usize> {
        self.items.iter().map(|item| &*item.sku).zip(0..).collect()
    }
}

impl ItemTerms {
    /// The fields that have a value. What is left out must not wipe what an admin has set.
    fn stated(&self) -> Object {
        let mut stated = Object::new();
        overlay(&mut stated, object(self));
        stated
    }
}

fn object(value: &impl serde::Serialize) -> Object {
    match serde_json::to_value(value) {
        Ok(Value::Object(object)) => object,
        _ => Object::new(),
    }
}

fn take_items(terms: &mut Object) -> Result<Vec<Object>, InvalidValue> {
    let Some(items) = terms.remove("items") else { return Ok(Vec::new()) };
    serde_json::from_value(items)
        .map_err(|_| InvalidValue::new("items", "must be a list of objects"))
}

fn overlay(base: &mut Object, edit: Object) {
    base.extend(edit);
    base.retain(|_, value| !value.is_null());
}

fn differences(before: Object, mut after: Object) -> Object {
    after.retain(|key, value| before.get(key) != Some(value));
    after
}
