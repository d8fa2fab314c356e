//! Turning useless traffic away before it reaches the stock.

mod address;
mod limiter;
mod rate_cap;
mod rule;
mod table;
#[cfg(test)]
mod tests;

pub use address::{AddressRange, client_address};
pub use limiter::{Limiter, Throttle, Visit};
pub use rate_cap::RateCap;
pub use rule::{LimitedRoute, RateRule};
