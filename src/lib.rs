//! A flash-sale server that sells exactly the stock and loses no confirmed order.
#![allow(dead_code, unused_imports)]

mod auth;
mod clock;
mod config;
mod event;
mod guard;
mod id;
mod journal;
mod terms;

pub use auth::{Secret, Signer};
pub use config::{AdminConfig, AuthConfig, Config, ConfigError};
pub use terms::{Deduct, ItemTerms, Moment, Period, SaleTerms};
