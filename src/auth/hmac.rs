//! HMAC-SHA-256, from whichever library is the faster on this processor.

use aws_lc_rs::hmac as assembly;
use hmac::{Hmac, Mac};
use sha2::Sha256;

#[derive(Clone)]
pub enum HmacKey {
    /// It has the least overhead, and is fast only with the processor's SHA instructions.
    Intrinsics(Hmac<Sha256>),
    /// It has vector code for the processors without them.
    Assembly(Box<assembly::Key>),
}

impl HmacKey {
    pub fn new(secret: &[u8]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("sha") {
            return Self::intrinsics(secret);
        }
        Self::assembly(secret)
    }

    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    fn intrinsics(secret: &[u8]) -> Self {
        Self::Intrinsics(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    fn assembly(secret: &[u8]) -> Self {
        Self::Assembly(assembly::Key::new(assembly::HMAC_SHA256, secret).into())
    }

    /// The digest of `parts`, joined up.
    #[inline]
    pub fn sign(&self, parts: &[&[u8]]) -> [u8; 32] {
        match self {
            Self::Intrinsics(key) => {
                let mut mac = key.clone();
                parts.iter().for_each(|part| mac.update(part));
                mac.finalize().into_bytes().into()
            }
            Self::Assembly(key) => {
                let mut mac = assembly::Context::with_key(key);
                parts.iter().for_each(|part| mac.update(part));
                mac.sign().as_ref().try_into().expect("SHA-256 gives 32 bytes")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_libraries_agree_at_every_length() {
        let bytes: Vec<u8> = (0..=255).collect();
        for length in 0..bytes.len() {
            let (start, rest) = bytes.split_at(length);
            let digests = [HmacKey::intrinsics(rest), HmacKey::assembly(rest)];
            assert_eq!(digests[0].sign(&[start, b"."]), digests[1].sign(&[start, b"."]));
        }
    }
}
