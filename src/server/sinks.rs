//! Starts the sinks on a node's journal.

use std::sync::Arc;

use crate::api::Node;
use crate::cluster::Role;
use crate::config::Config;
use crate::journal::History;
use crate::sale::Catalog;
use crate::sink::{Sinks, Source};

pub fn start(config: &Config, node: &Arc<Node>) -> anyhow::Result<Sinks> {
    let followed = node.clone();
    Sinks::start(config, &node.metrics, Arc::new(move || followed.role.load_full()))
}

impl Source for Role {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn history(&self) -> &dyn History {
        &*self.history
    }
}
