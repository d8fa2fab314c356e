//! Where the server listens, and how to open a stream to it.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use doorbuster::Config;
use mio::net::UnixStream;
use socket2::Socket;
use ureq::http::Uri;

use super::args::Args;
use super::stream::Stream;
use super::tally::Handshakes;
use super::tls::Tls;

/// How long the server may take over each step before the load.
pub const PREFLIGHT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// The value of the Host header.
    pub host: String,
    pub tls: Option<Tls>,
    address: Address,
}

impl Endpoint {
    /// Finds a server that accepts connections at the config's `listen`.
    pub fn in_config(config: &Config) -> Result<Self> {
        match config.unix_socket() {
            Some(path) => Self::unix(path),
            None => Self::tcp(&local_host(config.listen), config.listen.port(), None),
        }
    }

    /// Finds a server that accepts connections at `url`.
    pub fn at(url: &str, args: &Args) -> Result<Self> {
        if let Some(path) = url.strip_prefix("unix:") {
            return Self::unix(Path::new(path));
        }
        let uri = url.parse::<Uri>().ok().filter(|uri| uri.path() == "/");
        match uri.as_ref().map(|uri| (uri.scheme_str(), uri.host(), uri.port_u16())) {
            Some((Some("http"), Some(host), port)) => Self::tcp(host, port.unwrap_or(80), None),
            Some((Some("https"), Some(host), port)) => {
                Self::tcp(host, port.unwrap_or(443), Some(Tls::new(host, args)?))
            }
            _ => bail!("--url {url} is not http://HOST:PORT, https://HOST:PORT or unix:PATH"),
        }
    }

    pub fn origin(&self) -> String {
        origin(&self.host, self.tls.as_ref())
    }

    /// Starts to connect. Neither this nor the stream waits.
    pub fn open(&self) -> io::Result<Stream> {
        self.stream(match &self.address {
            Address::Tcp(address) => mio::net::TcpStream::connect(*address)?.into(),
            Address::Unix(path) => UnixStream::connect(path)?.into(),
        })
    }

    /// Connects and shakes hands. The stream waits up to `timeout` for each read and write.
    pub fn connect(&self, timeout: Duration, handshakes: &mut Handshakes) -> io::Result<Stream> {
        let mut stream = match &self.address {
            Address::Tcp(address) => {
                self.stream(TcpStream::connect_timeout(address, timeout)?.into())?
            }
            Address::Unix(_) => self.open()?,
        };
        stream.socket.set_nonblocking(false)?;
        stream.socket.set_read_timeout(Some(timeout))?;
        stream.socket.set_write_timeout(Some(timeout))?;
        stream.shake_hands(handshakes).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => io::Error::other("the TLS handshake timed out"),
            _ => error,
        })?;
        Ok(stream)
    }

    fn stream(&self, socket: OwnedFd) -> io::Result<Stream> {
        let socket = Socket::from(socket);
        if matches!(self.address, Address::Tcp(_)) {
            socket.set_tcp_nodelay(true)?;
        }
        Ok(Stream { socket, session: self.tls.as_ref().map(Tls::start).transpose()? })
    }

    fn tcp(host: &str, port: u16, tls: Option<Tls>) -> Result<Self> {
        ensure!(port != 0, "port 0 names no server; pass the address it printed as --url");
        let host = format!("{host}:{port}");
        let address = Address::Tcp(reach(&host)?);
        Ok(Self { url: origin(&host, tls.as_ref()), host, tls, address })
    }

    fn unix(path: &Path) -> Result<Self> {
        let url = format!("unix:{}", path.display());
        UnixStream::connect(path).with_context(|| format!("cannot reach a server at {url}"))?;
        let address = Address::Unix(path.to_owned());
        Ok(Self { url, host: "localhost".to_owned(), tls: None, address })
    }
}

fn origin(host: &str, tls: Option<&Tls>) -> String {
    format!("{}://{host}", if tls.is_some() { "https" } else { "http" })
}

/// A server that listens on every address is reached on loopback.
fn local_host(listen: SocketAddr) -> String {
    match listen {
        SocketAddr::V4(any) if any.ip().is_unspecified() => Ipv4Addr::LOCALHOST.to_string(),
        SocketAddr::V6(any) if any.ip().is_unspecified() => format!("[{}]", Ipv6Addr::LOCALHOST),
        SocketAddr::V4(address) => address.ip().to_string(),
        SocketAddr::V6(address) => format!("[{}]", address.ip()),
    }
}

/// The first of the host's addresses that accepts a connection.
fn reach(host: &str) -> Result<SocketAddr> {
    let mut failure = None;
    for address in host.to_socket_addrs().with_context(|| format!("cannot resolve {host}"))? {
        match TcpStream::connect_timeout(&address, PREFLIGHT_TIMEOUT) {
            Ok(_) => return Ok(address),
            Err(error) => failure = Some(error.to_string()),
        }
    }
    bail!("cannot reach a server at {host}: {}", failure.as_deref().unwrap_or("it has no address"))
}
