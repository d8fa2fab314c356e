//! The routes of both listeners: requests in, replies out. docs/api.md is their reference.

mod admin;
mod exchange;
mod handler;
mod node;
mod reply;
mod route;
mod settings;
mod shopper;
mod slow;

pub use crate::cluster::Role;
pub use admin::reload::{Reload, Reloaded};
pub use handler::{Handled, Handler, Listener, PassedOn};
pub use node::Node;
pub use reply::event_json::{EVENT_TYPES, event_json};
pub use reply::record_json::OrderJson;
pub use reply::streamed::Streamed;
pub use settings::Settings;
pub use shopper::prepare::{BATCH_REQUESTS, Prepared};
pub use slow::Lane;
