//! Offline work on a file journal. The caller holds the data directory's lock.
//!
//! Both jobs write a whole new journal beside the old one and switch to it with one rename, after
//! everything that they take out is durable elsewhere. So a crash leaves the old or the new.

mod archive;
mod salvage;
mod survey;

pub use archive::Archive;
pub use salvage::salvage;
pub use survey::{Delivery, Survey};
