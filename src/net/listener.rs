//! Binding one port or path for several workers, and for no second server.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{SocketAddr as UnixAddr, UnixDatagram, UnixListener};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use socket2::{Domain, SockAddr, Socket, Type};

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;
/// The kernel would otherwise take megabytes for each client that does not read.
const KERNEL_UNSENT_BYTES: u32 = 128 << 10;

/// `count` listeners that share `address` through `SO_REUSEPORT`.
///
/// That option would also let a second server join in silently and sell the same stock again.
/// So the port is first bound without it, which fails if anyone listens there, and a lock named
/// for the port keeps two servers from both passing that test at once.
pub fn bind_tcp(address: SocketAddr, count: usize) -> anyhow::Result<Vec<TcpListener>> {
    let listeners = || {
        let _lock = (address.port() != 0).then(|| lock_port(address.port())).transpose()?;
        let probe = open(address, false)?;
        if count == 1 {
            return Ok(vec![listen(probe)?]);
        }
        // The probe stays bound but never listens, which keeps a chosen port from being taken.
        let address = probe.local_addr()?.as_socket().unwrap_or(address);
        (0..count).map(|_| listen(open(address, true)?)).collect::<io::Result<_>>()
    };
    listeners().with_context(|| format!("cannot listen on {address}")).map_err(|error| match error
        .downcast_ref::<io::Error>()
        .map(io::Error::kind)
    {
        Some(ErrorKind::AddrInUse) => {
            anyhow::anyhow!(
                "{address} is already in use; stop the other server or choose another port"
            )
        }
        _ => error,
    })
}

/// Shows whether `address` can be had, and gets in no server's way.
pub fn bind_without_listening(address: SocketAddr) -> io::Result<Socket> {
    open(address, false)
}

/// An abstract socket: it needs no file, and goes when its holder does.
fn lock_port(port: u16) -> io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&UnixAddr::from_abstract_name(format!("doorbuster-port-{port}"))?)
}

fn open(address: SocketAddr, shared: bool) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(shared)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn listen(socket: Socket) -> io::Result<TcpListener> {
    // Accepted sockets inherit these, which saves system calls on each.
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_notsent_lowat(KERNEL_UNSENT_BYTES)?;
    socket.set_nonblocking(true)?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// `count` handles to one Unix socket. Anyone who can reach into its folder may connect.
pub fn bind_unix(path: &Path, count: usize) -> anyhow::Result<Vec<UnixListener>> {
    let listeners = || {
        let (address, folder) = check_unix_path(path)?;
        // Held until the socket listens, or a second server could take it for a stale one.
        folder.lock()?;
        remove_if_stale(path, &address)?;
        let socket = unix_socket()?;
        socket.bind(&address)?;
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        socket.listen(BACKLOG)?;
        (0..count).map(|_| Ok(socket.try_clone()?.into())).collect::<anyhow::Result<_>>()
    };
    listeners().with_context(|| format!("cannot listen on {}", path.display()))
}

/// Returns the socket's address and its folder, if a socket can have this path.
pub fn check_unix_path(path: &Path) -> anyhow::Result<(SockAddr, File)> {
    let address = SockAddr::unix(path).context("the path is over 107 bytes")?;
    let folder = File::open(std::path::absolute(path)?.with_file_name("."))
        .context("its folder cannot be opened")?;
    let is_taken = fs::symlink_metadata(path).is_ok_and(|found| !found.file_type().is_socket());
    ensure!(!is_taken, "a file that is not a socket has that name");
    Ok((address, folder))
}

/// A socket's file outlives its server, and then refuses connections.
fn remove_if_stale(path: &Path, address: &SockAddr) -> anyhow::Result<()> {
    match unix_socket()?.connect(address) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
        _ => bail!("it is already in use; stop the other server or choose another path"),
    }
}

fn unix_socket() -> io::Result<Socket> {
    Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)
}
