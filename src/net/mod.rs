//! Sockets: listeners, and the event loop that each worker runs.

mod connection;
mod link;
mod listener;
mod session;
#[cfg(test)]
mod shedding_tests;
mod worker;

pub use listener::bind;
pub use session::Session;
pub use worker::{Limits, Remote, Worker};
