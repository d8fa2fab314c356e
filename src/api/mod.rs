//! The routes of both listeners: requests in, replies out. docs/api.md is their reference.

mod admin;
mod admission;
mod assets;
mod cacheable;
mod cors;
mod demo;
mod exchange;
mod feed;
mod handler;
mod node;
mod order_json;
mod outcome;
mod prepare;
mod problem;
mod record_json;
mod route;
mod sale_json;
mod scrape;
mod shopper;
mod stats;
mod status_cache;

pub use crate::cluster::Role;
pub use handler::{Handled, Handler, Listener};
pub use node::Node;
pub use prepare::{BATCH_REQUESTS, Prepared};
pub use record_json::OrderJson;
