//! One item's free units, sharded across the workers.

mod shards;
mod version;

pub use shards::{Shortage, Stock};
pub use version::{Seen, Version};

/// The modules above take these from here so that the loom tests can swap in loom's own.
mod sync {
    pub use std::sync::Mutex;
    pub use std::sync::atomic::{AtomicBool, AtomicU64, fence};
}
