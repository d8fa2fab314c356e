//! A provider's public keys, from a JSON Web Key Set (RFC 7517).

use anyhow::{Context, ensure};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind, crypto};
use serde::Deserialize;
use serde_json::Value;

use super::Rejection;

/// Bounds the work that one forged token can cause by naming no key.
const MAX_KEYS_TRIED: usize = 4;
const RSA_MODULUS_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;

#[derive(Default)]
pub struct KeySet(Vec<Key>);

struct Key {
    id: Option<String>,
    /// It follows from the key's type, so a token cannot choose how its signature is checked.
    algorithm: Algorithm,
    public: DecodingKey,
}

/// The algorithm that a token or a key calls `name`, if it is one that is accepted.
pub fn algorithm_named(name: &str) -> Option<Algorithm> {
    match name {
        "RS256" => Some(Algorithm::RS256),
        "ES256" => Some(Algorithm::ES256),
        // RFC 9864 gives it the second name.
        "EdDSA" | "Ed25519" => Some(Algorithm::EdDSA),
        _ => None,
    }
}

impl KeySet {
    /// Passes over the keys that it has no use for, as the RFC asks.
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object")]
        struct Document {
            keys: Vec<Value>,
        }
        let document: Document = serde_json::from_str(json)
            .context("it is not a JSON Web Key Set, which has the form {\"keys\": [...]}")?;
        let keys: Vec<Key> = document.keys.iter().filter_map(Key::read).collect();
        ensure!(
            !keys.is_empty(),
            "it has no signing key for RS256 (2048 to 8192 bits), ES256 or EdDSA (Ed25519)"
        );
        Ok(Self(keys))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn verify(
        &self,
        algorithm: Algorithm,
        key_id: Option<&str>,
        signed: &str,
        signature: &str,
    ) -> Result<(), Rejection> {
        let is_named = |key: &&Key| key.id.as_deref().zip(key_id).is_none_or(|(a, b)| a == b);
        let mut named = self.0.iter().filter(is_named).peekable();
        named.peek().ok_or(Rejection::UnknownKey)?;
        let mut tried = named.filter(|key| key.algorithm == algorithm).take(MAX_KEYS_TRIED);
        let has_signed = |key: &Key| {
            crypto::verify(signature, signed.as_bytes(), &key.public, algorithm).unwrap_or(false)
        };
        if tried.any(has_signed) { Ok(()) } else { Err(Rejection::BadSignature) }
    }
}

impl Key {
    fn read(json: &Value) -> Option<Self> {
        let jwk = Jwk::deserialize(json).ok()?;
        let algorithm = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => Algorithm::RS256,
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
                Algorithm::ES256
            }
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
                Algorithm::EdDSA
            }
            _ => return None,
        };
        let is_for_signing =
            matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let is_for_algorithm =
            json["alg"].as_str().is_none_or(|name| algorithm_named(name) == Some(algorithm));
        let mut public = DecodingKey::from_jwk(&jwk).ok()?;
        if let DecodingKeyKind::RsaModulusExponent { n, e } = public.kind() {
            // RFC 7518, section 6.3.1.1, warns of libraries that put a zero in front.
            let n = n.strip_prefix(&[0]).unwrap_or(n);
            let is_strong = RSA_MODULUS_BYTES.contains(&n.len());
            public = is_strong.then(|| DecodingKey::from_rsa_raw_components(n, e))?;
        }
        let id = jwk.common.key_id;
        (is_for_signing && is_for_algorithm).then_some(Self { id, algorithm, public })
    }
}
