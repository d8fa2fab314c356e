//! The commands that read and write CSV, and the pages of the manual that use them.

#[path = "../support/mod.rs"]
mod support;

mod drop;
mod import;
mod steps;
