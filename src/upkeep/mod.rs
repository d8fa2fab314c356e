//! Upkeep of a file journal. For all but a backup, the caller holds the data directory's lock.
//!
//! Archiving and salvage write a whole new journal beside the old one and switch to it with one rename, after
//! everything that they take out is durable elsewhere. So a crash leaves the old or the new.

mod archive;
mod backup;
mod restore;
mod salvage;
mod survey;

pub use archive::Archive;
pub use backup::{MANIFEST, back_up, verify};
pub use restore::{RESTORING, restore};
pub use salvage::salvage;
pub use survey::{Delivery, Survey};
