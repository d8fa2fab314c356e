//! Time passes for the sales only on the node that decides.

use super::{Role, View};
use crate::clock::Millis;
use crate::sale::RequestContext;

#[derive(Default)]
pub struct Housekeeping {
    was_stopped: bool,
}

impl Housekeeping {
    /// Does a bounded share of what is due. Returns whether to call again soon.
    pub fn step(&mut self, role: &Role, now: Millis) -> bool {
        let decides = role.view(now) == View::Own;
        if std::mem::replace(&mut self.was_stopped, !decides) && decides {
            // No payment could get in meanwhile, so holds get the grace of a restart.
            role.catalog.resume(&mut RequestContext::new(now, 0));
        }
        let has_more = decides && role.catalog.tick(now);
        role.catalog.journal().flush();
        has_more
    }
}
