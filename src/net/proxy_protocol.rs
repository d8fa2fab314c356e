//! The PROXY header, version 1 or 2, with which a balancer names the client of a connection.

use std::io::Read;
use std::net::IpAddr;

use proxy_header::{Error, ParseConfig, ProxyHeader};

use super::socket::{Socket, unless_blocked};

/// Version 2 can carry extensions, of which the usual ones take a few hundred bytes.
const MAX_HEADER_BYTES: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub enum Header {
    Incomplete,
    Invalid,
    /// The balancer speaks for itself, as in a health check.
    Local,
    Client(IpAddr),
}

/// Takes the header off the socket once it is whole, and leaves what follows it.
pub fn read(socket: &mut Socket) -> Header {
    let mut bytes = [0; MAX_HEADER_BYTES];
    let Ok(arrived) = unless_blocked(socket.peek(&mut bytes)) else { return Header::Invalid };
    match parse(&bytes[..arrived.unwrap_or(0)]) {
        (Header::Incomplete, _) if !socket.hung_up => {
            socket.readable = false;
            Header::Incomplete
        }
        (Header::Incomplete | Header::Invalid, _) => Header::Invalid,
        (header, length) => {
            socket.read_exact(&mut bytes[..length]).map_or(Header::Invalid, |()| header)
        }
    }
}

fn parse(bytes: &[u8]) -> (Header, usize) {
    match ProxyHeader::parse(bytes, ParseConfig { include_tlvs: false, ..Default::default() }) {
        Ok((header, length)) => {
            let client = header.proxied_address().map(|address| address.source.ip());
            (client.map_or(Header::Local, Header::Client), length)
        }
        Err(Error::BufferTooShort) if bytes.len() < MAX_HEADER_BYTES => (Header::Incomplete, 0),
        Err(_) => (Header::Invalid, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

    #[test]
    fn a_header_is_whole_only_at_its_last_byte_and_no_damage_causes_a_panic() {
        let client = |text: &str| Header::Client(text.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        for (bytes, expected) in [
            (b"PROXY TCP4 203.0.113.7 10.0.0.1 4711 443\r\n".to_vec(), client("203.0.113.7")),
            (b"PROXY TCP6 2001:db8::1 ::1 4711 443\r\n".to_vec(), client("2001:db8::1")),
            (b"PROXY UNKNOWN\r\n".to_vec(), Header::Local),
            ([V2, &[0x20, 0, 0, 0]].concat(), Header::Local),
            (
                [V2, &[0x21, 0x11, 0, 16, 203, 0, 113, 7, 10, 0, 0, 1, 0, 9, 0, 9, 4, 0, 1, 0]]
                    .concat(),
                client("203.0.113.7"),
            ),
        ] {
            assert!((0..bytes.len()).all(|cut| parse(&bytes[..cut]).0 == Header::Incomplete));
            assert_eq!(parse(&[&bytes[..], b"\x16\x03"].concat()), (expected, bytes.len()));
            for _ in 0..2000 {
                let mut damaged = bytes.clone();
                damaged[random.usize(..bytes.len())] = random.u8(..);
                damaged.resize(random.usize(..300), random.u8(..));
                assert!(parse(&damaged).1 <= damaged.len());
            }
        }
    }

    #[test]
    fn an_endless_header_is_invalid() {
        let endless = [V2, &[0x21, 0x11, 0xff, 0xff], &[0; MAX_HEADER_BYTES]].concat();
        assert_eq!(parse(&endless[..MAX_HEADER_BYTES]).0, Header::Invalid);
    }
}
