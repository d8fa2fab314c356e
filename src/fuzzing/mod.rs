//! What must hold for any bytes given to the three parsers. Each check panics where it does not.
//!
//! The targets in fuzz/ call these with libFuzzer's bytes, and the tests with seeded ones.

mod framing;
mod journal;
#[cfg(test)]
mod tests;
mod token;

pub use framing::check_framing;
pub use journal::check_journal;
pub use token::check_token;
