//! Throwaway certificates, and a shop that uses them.

use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::common::Shop;

/// A shop with a TLS listener that has these further `options`. Its folder holds a certificate
/// for each of `server`, `cdn` and `stranger`, each from a CA of its own.
pub fn tls_shop(top: &str, options: &str, stock: u32) -> Shop {
    let files = "cert = \"server.pem\"\nkey = \"server-key.pem\"";
    let tables = format!("{top}\n[tls]\nlisten = \"127.0.0.1:0\"\n{files}\n{options}");
    let shop = Shop::new(&tables, "", &[stock]);
    for name in ["server", "cdn", "stranger"] {
        issue(shop.folder.path(), name);
    }
    shop
}

/// Writes `NAME-ca.pem`, `NAME.pem` and `NAME-key.pem`, for 127.0.0.1.
fn issue(folder: &Path, name: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, format!("{name} CA"));
    let issuer = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let subject = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let certificate = subject.signed_by(&key, &issuer).unwrap();
    for (suffix, pem) in
        [("-ca", issuer.pem()), ("", certificate.pem()), ("-key", key.serialize_pem())]
    {
        std::fs::write(folder.join(format!("{name}{suffix}.pem")), pem).unwrap();
    }
}
