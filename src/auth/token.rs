//! HS256 JSON Web Tokens (RFC 7519).

use base64_simd::{AsOut, URL_SAFE_NO_PAD};
use hmac::{Hmac, Mac};
use serde::de::IgnoredAny;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::Secret;
use super::claims::{self, Shopper};
use crate::clock::Millis;

/// `{"alg":"HS256","typ":"JWT"}`, which most libraries write.
const USUAL_HEADER: &[u8] = b"eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";
const SIGNATURE_CHARS: usize = 43;

/// Signs shopper tokens.
#[derive(Clone)]
pub struct Signer(pub(super) Hmac<Sha256>);

impl Signer {
    /// A signer for one secret.
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    /// Appends to `out` a token that carries `claims_json`.
    pub fn sign_into(&self, claims_json: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(USUAL_HEADER);
        push_part(claims_json, out);
        let signature = self.0.clone().chain_update(&out[start..]).finalize().into_bytes();
        push_part(&signature, out);
    }

    /// A token that carries `claims`.
    pub(crate) fn sign(&self, claims: &serde_json::Value) -> String {
        let mut token = Vec::new();
        self.sign_into(claims.to_string().as_bytes(), &mut token);
        String::from_utf8_lossy(&token).into_owned()
    }
}

fn push_part(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'.');
    URL_SAFE_NO_PAD.encode_append(bytes, out);
}

/// Room for one token's decoded parts, kept between requests so that a check does not allocate.
#[derive(Default)]
pub struct TokenScratch {
    json: Vec<u8>,
    user: String,
}

/// Checks tokens against every configured secret.
pub struct Verifier {
    pub(super) keys: Vec<Signer>,
    audience: Option<String>,
}

impl Verifier {
    pub fn new(secrets: &[Secret], audience: Option<String>) -> Self {
        let keys = secrets.iter().map(|secret| Signer::new(secret.expose().as_bytes())).collect();
        Self { keys, audience }
    }

    /// The shopper that `token` names, if it is genuine and current. Nothing is parsed until the
    /// signature holds.
    pub fn verify<'a>(
        &self,
        token: &[u8],
        now: Millis,
        scratch: &'a mut TokenScratch,
    ) -> Option<Shopper<'a>> {
        let (signed, signature) = token.split_at(token.len().checked_sub(SIGNATURE_CHARS)?);
        let signed = signed.strip_suffix(b".")?;
        let mut offered = [0; 32];
        URL_SAFE_NO_PAD.decode(signature, offered[..].as_out()).ok()?;
        let digest = |key: &Signer| key.0.clone().chain_update(signed).finalize().into_bytes();
        self.keys.iter().find(|key| same_digest(digest(key).into(), offered))?;

        let (header, payload) = signed.split_at(memchr::memchr(b'.', signed)?);
        if header != USUAL_HEADER && !is_plain_hs256(decode(header, &mut scratch.json)?) {
            return None;
        }
        let json = decode(&payload[1..], &mut scratch.json)?;
        claims::read(json, self.audience.as_deref(), now, &mut scratch.user)
    }
}

/// In constant time, and a word at a time: `Mac::verify` goes byte by byte.
fn same_digest(one: [u8; 32], other: [u8; 32]) -> bool {
    let words = |digest: [u8; 32]| -> [u128; 2] {
        std::array::from_fn(|word| u128::from_ne_bytes(digest.as_chunks().0[word]))
    };
    words(one).ct_eq(&words(other)).into()
}

fn decode<'a>(part: &[u8], room: &'a mut Vec<u8>) -> Option<&'a str> {
    room.clear();
    URL_SAFE_NO_PAD.decode_append(part, room).ok()?;
    // Serde would also fill a struct from an array.
    str::from_utf8(room).ok().filter(|json| json.trim_ascii_start().starts_with('{'))
}

/// RFC 7515 says to refuse a token whose `crit` header names extensions we do not know: all.
fn is_plain_hs256(header: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Header<'a> {
        alg: &'a str,
        crit: Option<IgnoredAny>,
    }
    serde_json::from_str(header).is_ok_and(|h: Header<'_>| h.alg == "HS256" && h.crit.is_none())
}
