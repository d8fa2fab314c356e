//! Who a shopper is, and whether a purchase is signed.

mod claims;
mod pass;
mod payload;
mod secret;
mod token;

pub use claims::{BadToken, Claims, MAX_USER_BYTES, Shopper};
pub use secret::Secret;
pub use token::{Signer, TokenScratch, Verifier};
