//! What the micro-benchmarks reach into. None of it is a promise to the library's users.

pub use crate::api::{Handler, Listener, Node, Role};
pub use crate::auth::{TokenScratch, Verifier};
pub use crate::clock::Clock;
pub use crate::event::Event;
pub use crate::guard::Peer;
pub use crate::http::{Framing, NO_HEADERS};
pub use crate::journal::{
    Frame, Frames, History, Journal, JournalError, JournalId, Position, QueueLimits, Store,
    Visitor, Writer,
};
pub use crate::net::Session;
pub use crate::refusals::RefusalLog;
pub use crate::sale::{Admission, Bought, Catalog, Purchase, Refusal, RequestContext, Setup};
pub use crate::stock::Stock;
