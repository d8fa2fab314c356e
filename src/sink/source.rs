//! What a sink needs of the server that it runs in.

use std::sync::Arc;

use crate::journal::History;
use crate::sale::Catalog;

/// A journal to deliver, and the sales that it describes.
pub trait Source {
    fn catalog(&self) -> &Catalog;

    /// Read it no further than the catalog's journal says is durable.
    fn history(&self) -> &dyn History;
}

/// Gives the source in force now. A node of a cluster replaces its source when its role changes.
pub type CurrentSource = Arc<dyn Fn() -> Arc<dyn Source> + Send + Sync>;
