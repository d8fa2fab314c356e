//! A sale with no sockets and no disk behind it.

use std::sync::Arc;

use doorbuster::internals::{
    Call, Catalog, Frame, Journal, JournalError, JournalId, Position, QueueLimits, Setup, Store,
    Writer,
};
use doorbuster::{Config, Signer};

pub const NOW: u64 = 1_800_000_000_000;
pub const SECRET: &str = "a secret that only the benchmarks use";
/// Enough that the book's tables do not fit the processor's caches.
pub const SHOPPERS: u64 = 2_000_000;

pub fn config(stock: u64) -> Config {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    let text = format!(
        "admin.token = '{SECRET}'\nauth.secrets = ['{SECRET}']\n[[sale]]\nid = 'drop'\n\
         starts_at = 2020-01-01T00:00:00Z\nends_at = 2100-01-01T00:00:00Z\n\
         [[sale.item]]\nsku = 'a'\nstock = {stock}\nprice = 1000"
    );
    std::fs::write(&file, text).expect("room for a config");
    Config::load(file.path()).expect("the config is valid")
}

pub fn empty_catalog() -> Catalog {
    let limits = QueueLimits { bytes: 1 << 30, delay_ms: 1000 };
    let journal = Arc::new(Journal::after(0, limits));
    Catalog::new(Setup { journal, shards: 1, entropy: [7; 32], return_delay_ms: 0 })
}

pub fn catalog(config: &Config) -> Catalog {
    let (catalog, mut call) = (empty_catalog(), Call::new(NOW, 0));
    catalog.define_from_file(&config.sales[0], &mut call).expect("the sale is valid");
    catalog.resume(&mut call);
    catalog
}

/// 16 bytes.
pub fn user(number: u64) -> String {
    format!("{number:016}")
}

pub fn token(number: u64) -> Vec<u8> {
    let (claims, mut token) = (format!(r#"{{"sub":"{}","exp":4000000000}}"#, user(number)), vec![]);
    Signer::new(SECRET.as_bytes()).sign_into(claims.as_bytes(), &mut token);
    token
}

/// Checksums each batch, and keeps none.
pub fn forgetful_writer() -> Writer {
    struct Nowhere;
    impl Store for Nowhere {
        fn append(&mut self, _: &Frame<'_>) -> Result<(), JournalError> {
            Ok(())
        }
    }
    Writer::new(Box::new(Nowhere), JournalId([0; 16]), Position::default())
}
