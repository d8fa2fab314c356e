//! Throwaway certificates for loopback. Each is its own authority.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::process::output_of;

#[derive(Clone, Copy, Debug)]
pub enum Key {
    P256,
    Rsa2048,
}

pub struct Certificate {
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl Certificate {
    /// The certificate in `dir` with this kind of key, made on first use.
    pub fn kept_in(dir: &Path, kind: Key) -> Result<Self> {
        let (cert, key) = (dir.join(format!("{kind:?}.pem")), dir.join(format!("{kind:?}.key")));
        if !cert.exists() {
            let mut openssl = Command::new("openssl");
            openssl.args(["req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=localhost"]);
            openssl.args(["-addext", "subjectAltName=IP:127.0.0.1"]);
            openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"]);
            match kind {
                Key::P256 => openssl.args(["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]),
                Key::Rsa2048 => openssl.args(["-newkey", "rsa:2048"]),
            };
            output_of(openssl.arg("-out").arg(&cert).arg("-keyout").arg(&key))?;
        }
        Ok(Self { cert, key })
    }
}
