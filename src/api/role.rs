//! What a node answers from.

pub use crate::cluster::{Role, View, replica_may_refuse};
