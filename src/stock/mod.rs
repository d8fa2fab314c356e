//! One item's free units, sharded across the workers.

mod shards;

pub use shards::{Shortage, Stock};

/// `shards.rs` takes these from its parent so that the loom test can swap in loom's own.
mod sync {
    pub use std::sync::Mutex;
    pub use std::sync::atomic::{AtomicBool, AtomicU64};
}
