//! Order ids.

use std::fmt;

/// Names one order for good.
///
/// `sale` and `number` find the order without a table. A crash can hand an unacknowledged order's
/// number out again, and another journal reuses them all, so a random `tag` tells those apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OrderId {
    pub sale: u32,
    pub number: u32,
    pub tag: u64,
}

impl OrderId {
    /// A letter and 32 hex digits. The letter keeps a spreadsheet from reading a number.
    pub fn text(self) -> [u8; 33] {
        let bits = u128::from(self.sale) << 96 | u128::from(self.number) << 64;
        let mut text = [b'o'; 33];
        let digit = |value: u8| value + if value < 10 { b'0' } else { b'a' - 10 };
        // The compiler does this in a few vector steps, where the `hex` crate goes byte by byte.
        let pairs = (bits | u128::from(self.tag))
            .to_be_bytes()
            .map(|byte| [digit(byte >> 4), digit(byte & 15)]);
        text[1..].copy_from_slice(pairs.as_flattened());
        text
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(text.strip_prefix('o')?, &mut bytes).ok()?;
        let bits = u128::from_be_bytes(bytes);
        Some(Self { sale: (bits >> 96) as u32, number: (bits >> 64) as u32, tag: bits as u64 })
    }
}

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.text()))
    }
}
