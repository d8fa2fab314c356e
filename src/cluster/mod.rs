//! Who leads a cluster, and who may answer what. Nothing here touches a socket, a database or a
//! clock. docs/cluster.md explains the rules.
//!
//! The [`Machine`] is told the time and what came back, and says what to send next. What it has
//! decided reaches the workers as a [`Role`], from which [`route`] tells where each request goes.
//! `server::cluster` drives it with threads and PostgreSQL, and `simulation::cluster` with a model.

mod following;
mod housekeeping;
mod leading;
mod machine;
mod messages;
mod outbox;
pub mod passing_on;
mod reach;
mod replica;
mod role;
mod routing;
mod timing;

pub use housekeeping::Housekeeping;
pub use machine::{Machine, Settings};
pub use messages::{Append, Chore, Probe, ProbeOutcome, Query, Reply};
pub use outbox::Outbox;
pub use reach::LinkHealth;
pub use role::{CurrentRole, LAPSED_LEADER, Role, View};
pub use routing::{Destination, Question, route};
pub use timing::{
    MOVE_DELAY_MS, PASS_ON_PATIENCE_MS, PROBE_INTERVAL_MS, PROBE_PATIENCE_MS, RETURN_DELAY_MS,
    SILENCE_MS,
};
