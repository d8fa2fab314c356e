//! The selling rules in virtual time, over a journal in memory.

mod against_model;
mod archiving;
mod bounded;
mod draw;
mod model;
mod races;
mod rig;
mod threads;
mod timing;

pub use rig::{ANYONE, Level, Rig, START, terms};
