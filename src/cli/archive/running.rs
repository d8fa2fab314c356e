//! Archiving through a running server's admin API.

use std::io::Write;

use serde_json::json;

use super::{NONE_HAS_ENDED, Options};
use crate::cli::admin::Client;
use crate::config::Config;

/// Returns why each sale that was refused was.
pub fn archive(config: &Config, options: &Options) -> anyhow::Result<Vec<String>> {
    let client = Client::new(config, &options.access)?;
    // Also where sales are named, so that a server which cannot be reached is no sale's refusal.
    let (listed, mut out) = (client.get("/v1/sales")?, std::io::stdout().lock());
    let mut sales: Vec<&str> = options.sale.iter().map(String::as_str).collect();
    if sales.is_empty() {
        let all = listed["sales"].as_array().into_iter().flatten();
        sales
            .extend(all.filter(|sale| sale["state"] == "ended").filter_map(|it| it["id"].as_str()));
    }
    if sales.is_empty() {
        writeln!(out, "{NONE_HAS_ENDED}")?;
    }
    let (body, mut refusals) = (json!({ "feed_cursor": options.feed_cursor }), Vec::new());
    for sale in sales {
        let id: String = url::form_urlencoded::byte_serialize(sale.as_bytes()).collect();
        match client.call("POST", &format!("/v1/sales/{id}/archive"), None, &body.to_string()) {
            Ok(reply) if reply["moved"] == true => {
                writeln!(out, "The sale {sale} is already archived.")?;
            }
            Ok(_) => writeln!(out, "Archived the sale {sale}; the server is moving its events.")?,
            Err(error) => refusals.push(format!("{sale}: {error:#}")),
        }
    }
    Ok(refusals)
}
