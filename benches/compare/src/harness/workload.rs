//! The work that contenders are given.

use std::fmt;

use clap::ValueEnum;

use super::Contender::{self, *};

pub const STAMPEDE_UNITS: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    Orders,
    #[value(name = "orders-16")]
    Orders16,
    Stampede,
    #[value(name = "stampede-16")]
    Stampede16,
    Connect,
    Nginx,
    OpenLoop,
    Limits,
    Postgres,
    Follower,
}

impl Workload {
    pub fn contenders(self) -> &'static [Contender] {
        match self {
            Self::OpenLoop => &[Doorbuster],
            Self::Limits => &[Doorbuster, DoorbusterLimits],
            Self::Postgres => &[Doorbuster, DoorbusterPostgres],
            Self::Follower => &[Doorbuster, DoorbusterFollower],
            _ => &[Floor, Doorbuster, AxumRedis, NginxLua, Actix],
        }
    }

    /// Whether the stock is sold before the clock starts. Were the selling timed too, a slower
    /// contender would have a larger share of winners, and so heavier work than the others.
    pub fn times_refusals(self) -> bool {
        matches!(self, Self::Stampede | Self::Stampede16 | Self::Limits | Self::Follower)
    }

    pub fn depth(self) -> u16 {
        if matches!(self, Self::Orders16 | Self::Stampede16) { 16 } else { 1 }
    }

    /// What the workload's rate counts.
    pub fn unit(self) -> &'static str {
        if self.times_refusals() { "refusals/s" } else { "orders/s" }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Orders => "Orders",
            Self::Orders16 => "Orders, depth 16",
            Self::Stampede => "Stampede",
            Self::Stampede16 => "Stampede, depth 16",
            Self::Connect => "Orders, a connection each",
            Self::Nginx => "Orders through nginx",
            Self::OpenLoop => "Orders at half the maximum",
            Self::Limits => "Stampede with rate limits",
            Self::Postgres => "Orders on PostgreSQL",
            Self::Follower => "Refusals at a follower",
        })
    }
}
