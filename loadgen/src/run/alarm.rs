//! Wakes a poll on time. The poll's own timeout is rounded up to a millisecond, and in an open
//! loop that delay would be counted as the server's latency. Only Linux has the finer timer.

pub use platform::Alarm;

#[cfg(target_os = "linux")]
mod platform {
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::time::Duration;

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};
    use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

    pub struct Alarm(OwnedFd);

    impl Alarm {
        pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            registry.register(&mut SourceFd(&timer.as_raw_fd()), token, Interest::READABLE)?;
            Ok(Self(timer))
        }

        pub fn ring_in(&self, delay: Duration) -> io::Result<()> {
            let it_value = delay.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_interval: Default::default(), it_value };
            time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub struct Alarm;

    impl Alarm {
        pub fn new(_: &mio::Registry, _: mio::Token) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn ring_in(&self, _: std::time::Duration) -> std::io::Result<()> {
            Ok(())
        }
    }
}
