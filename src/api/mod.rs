//! The routes of both listeners: requests in, replies out. docs/api.md is their reference.

mod admin;
mod exchange;
mod handler;
mod node;
mod reply;
mod route;
mod shopper;

pub use crate::cluster::Role;
pub use handler::{Handled, Handler, Listener};
pub use node::Node;
pub use reply::record_json::OrderJson;
pub use shopper::prepare::{BATCH_REQUESTS, Prepared};
