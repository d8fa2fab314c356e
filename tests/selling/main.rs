//! Selling, against the real binary.

#[path = "../support/mod.rs"]
mod support;

mod blocked;
mod caps;
mod commands;
mod config;
mod draw;
mod edits;
mod exchange;
mod guards;
mod interleavings;
mod line;
mod payments;
mod purchases;
mod races;
mod repeats;
mod starting;
mod steps;
mod tokens;
