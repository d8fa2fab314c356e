//! Telling systemd how the service stands. Outside systemd, nothing is sent.

use sd_notify::NotifyState::{self, Ready, Reloading, Status, Stopping};

/// `status` is what `systemctl status` shows.
pub fn ready(status: &str) {
    // A line break would start another assignment.
    notify(&[Ready, Status(&status.replace(char::is_control, " "))]);
}

pub fn reloading() {
    notify(&Vec::from_iter([Reloading].into_iter().chain(NotifyState::monotonic_usec_now())));
}

pub fn stopping() {
    notify(&[Stopping]);
}

fn notify(state: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}
