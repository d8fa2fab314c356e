//! Time passes for the sales only on the node that decides.

use super::timing::LAPSE_MS;
use super::{Role, View};
use crate::clock::Millis;
use crate::sale::RequestContext;

#[derive(Default)]
pub struct Housekeeping {
    was_stopped: bool,
    last_decided_at: Option<Millis>,
}

impl Housekeeping {
    /// Does a bounded share of what is due. Returns whether to call again soon.
    pub fn step(&mut self, role: &Role, now: Millis) -> bool {
        let decides = role.view(now) == View::Own;
        let was_stopped = std::mem::replace(&mut self.was_stopped, !decides);
        if decides {
            // No payment could get in during a long stop, so holds get the grace of a restart.
            // Payments wait out a short one, and a slow database would renew the grace for ever.
            let last = self.last_decided_at.replace(now);
            if was_stopped && last.is_none_or(|at| now >= at + LAPSE_MS) {
                role.catalog.resume(&mut RequestContext::new(now, 0));
            }
        }
        let has_more = decides && role.catalog.tick(now);
        role.catalog.journal().flush();
        has_more
    }
}
