//! Bytes to and from the server, in the clear or through TLS.

use std::io::{self, ErrorKind, Read, Write};

use rustls::{ClientConnection, HandshakeKind};
use socket2::Socket;

use super::tally::Handshakes;

const READ_BYTES: usize = 64 * 1024;
const CLOSED: &str = "the server closed the connection";
/// The likely reason for a server to accept a connection and hang up without a word.
pub const MAYBE_CAPPED: &str = "this address may be at the server's max_connections_per_address: \
    raise that, or lower --connections";

/// Room for one read, shared by all of a thread's streams.
pub struct Buffers {
    wire: Vec<u8>,
    decrypted: Vec<u8>,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { wire: vec![0; READ_BYTES], decrypted: Vec::new() }
    }
}

pub struct Received<'a> {
    /// Empty when the read held no whole record of a reply.
    pub bytes: &'a [u8],
    /// The read was short, so the socket has nothing more for now.
    pub emptied: bool,
}

pub struct Stream {
    pub socket: Socket,
    pub session: Option<Box<ClientConnection>>,
}

impl Stream {
    /// Finishes the handshake, if there is one, on a socket that blocks.
    pub fn shake_hands(&mut self, handshakes: &mut Handshakes) -> io::Result<()> {
        let Some(session) = &mut self.session else { return Ok(()) };
        while session.is_handshaking() {
            session.complete_io(&mut self.socket)?;
        }
        count(session, handshakes);
        Ok(())
    }

    /// Sends what the socket will take, and removes it from `outgoing`.
    pub fn send(&mut self, outgoing: &mut Vec<u8>) -> io::Result<()> {
        match self.write_all(outgoing) {
            Err(error) if must_wait(&error) => Ok(()),
            result => result,
        }
    }

    /// `None` when there is nothing to read yet. Counts a handshake that this read finishes.
    pub fn read<'a>(
        &mut self,
        buffers: &'a mut Buffers,
        handshakes: &mut Handshakes,
    ) -> io::Result<Option<Received<'a>>> {
        let mut bytes = match self.socket.read(&mut buffers.wire) {
            Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, CLOSED)),
            Ok(length) => &buffers.wire[..length],
            Err(error) if must_wait(&error) => return Ok(None),
            Err(error) => return Err(error),
        };
        let emptied = bytes.len() < READ_BYTES;
        if let Some(session) = &mut self.session {
            let was_handshaking = session.is_handshaking();
            decrypt(session, bytes, &mut buffers.decrypted)?;
            if was_handshaking && !session.is_handshaking() {
                count(session, handshakes);
            }
            bytes = &buffers.decrypted;
        }
        Ok(Some(Received { bytes, emptied }))
    }

    fn write_all(&mut self, outgoing: &mut Vec<u8>) -> io::Result<()> {
        let Some(session) = &mut self.session else {
            while !outgoing.is_empty() {
                let written = self.socket.write(outgoing)?;
                outgoing.drain(..written);
            }
            return Ok(());
        };
        session.writer().write_all(outgoing)?;
        outgoing.clear();
        while session.wants_write() {
            session.write_tls(&mut self.socket)?;
        }
        Ok(())
    }
}

fn decrypt(session: &mut ClientConnection, mut wire: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    out.clear();
    // The session takes nothing more once the server has said that it is closing.
    while !wire.is_empty() && session.read_tls(&mut wire)? > 0 {
        let state = session.process_new_packets().map_err(io::Error::other)?;
        let start = out.len();
        out.resize(start + state.plaintext_bytes_to_read(), 0);
        session.reader().read_exact(&mut out[start..])?;
    }
    Ok(())
}

fn count(session: &ClientConnection, handshakes: &mut Handshakes) {
    match session.handshake_kind() {
        Some(HandshakeKind::Resumed) => handshakes.resumed += 1,
        _ => handshakes.full += 1,
    }
}

pub fn is_hang_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

fn must_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected)
}
