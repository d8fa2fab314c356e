//! Who is measured.

use std::fmt;
use std::net::SocketAddr;

use clap::ValueEnum;

use super::process::Process;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Contender {
    Floor,
    Doorbuster,
    AxumRedis,
    NginxLua,
    Actix,
    DoorbusterLimits,
    DoorbusterPostgres,
    DoorbusterFollower,
}

impl fmt::Display for Contender {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Floor => "socket floor",
            Self::Doorbuster => "Doorbuster",
            Self::AxumRedis => "axum + Redis",
            Self::NginxLua => "nginx + Lua + Redis",
            Self::Actix => "actix in memory",
            Self::DoorbusterLimits => "Doorbuster, limits on",
            Self::DoorbusterPostgres => "Doorbuster, PostgreSQL",
            Self::DoorbusterFollower => "Doorbuster, follower",
        })
    }
}

/// A started contender. Its processes stop in the order listed, so clients go before servers.
pub struct Running {
    pub address: SocketAddr,
    /// The processes whose CPU time is the contender's.
    pub processes: Vec<Process>,
    /// A follower's leader and database: reported, but not counted.
    pub bystanders: Vec<Process>,
    /// Where to buy the stock before the trial, if not at `address`.
    pub leader: Option<SocketAddr>,
}

impl Running {
    pub fn new(address: SocketAddr, process: Process) -> Self {
        Self { address, processes: vec![process], bystanders: Vec::new(), leader: None }
    }

    pub fn backed_by(mut self, backing: impl IntoIterator<Item = Process>) -> Self {
        self.processes.extend(backing);
        self
    }
}
