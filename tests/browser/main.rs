//! The sale page, the dashboard and the demo: as files over HTTP, and in headless Chromium.

#[path = "../support/mod.rs"]
mod support;

mod chromium;
mod dashboard;
mod demo;
mod files;
mod origins;
mod sale_page;
mod tab;
