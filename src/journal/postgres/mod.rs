//! The journal in PostgreSQL, one row for each frame. docs/cluster.md describes the tables.

mod connection;
mod history;
mod import;
mod roster;
mod schema;
mod store;

pub use connection::Database;
pub use history::PostgresHistory;
pub use import::import;
pub use roster::{News, WriterId};
pub use schema::Identity;
pub use store::{PostgresStore, Tenure};
