//! Whose request this is, when proxies stand in between.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;

/// A CIDR range, or a single address.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct AddressRange(IpNet);

impl AddressRange {
    pub fn any_contains(ranges: &[Self], address: IpAddr) -> bool {
        ranges.iter().any(|range| range.0.contains(&address))
    }
}

impl TryFrom<String> for AddressRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| {
            format!("\"{text}\" is not an address range; write one like \"10.0.0.0/8\" or \"::1\"")
        })
    }
}

/// The other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub address: IpAddr,
    /// Whether it is believed when it names its client in a header.
    pub is_proxy: bool,
    pub over_tls: bool,
}

impl Peer {
    /// On a Unix socket, whose folder decides who gets in.
    pub const LOCAL_PROXY: Self =
        Self { address: IpAddr::V4(Ipv4Addr::LOCALHOST), is_proxy: true, over_tls: false };

    pub fn at(address: IpAddr, trusted: &[AddressRange]) -> Self {
        let address = address.to_canonical();
        Self { address, is_proxy: AddressRange::any_contains(trusted, address), over_tls: false }
    }
}

/// The first address that is not a trusted proxy, reading from the peer leftwards through the
/// values of the header that names clients. Whatever stands left of it is the client's own invention.
pub fn client_address<'a>(
    peer: Peer,
    forwarded_for: impl DoubleEndedIterator<Item = &'a [u8]>,
    trusted: &[AddressRange],
) -> IpAddr {
    let hops = forwarded_for.rev().flat_map(|value| value.rsplit(|&byte| byte == b','));
    let mut hops = hops.map(<[u8]>::trim_ascii).filter(|hop| !hop.is_empty());
    let mut client = peer;
    while client.is_proxy
        && let Some(hop) = hops.next().and_then(parse_hop)
    {
        client = Peer::at(hop, trusted);
    }
    client.address
}

/// Some balancers write the port too, or brackets around an IPv6 address.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?;
    let bare = text.trim_matches(['[', ']']).parse().ok();
    bare.or_else(|| text.parse().ok().map(|address: SocketAddr| address.ip()))
}
