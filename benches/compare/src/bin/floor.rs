//! The socket floor: one read and one write for each wake-up, and the same bytes for every request.
//! It parses nothing and keeps nothing, so what it costs is what the kernel costs.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::{fs, thread};

use clap::Parser;
use doorbuster_compare::listen;
use memchr::memmem::Finder;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use slab::Slab;

const LISTENER: Token = Token(usize::MAX);
const END_OF_HEAD: &[u8] = b"\r\n\r\n";
/// The deepest pipeline that the load generator can send.
const MAX_DEPTH: usize = 1024;

#[derive(Parser)]
struct Args {
    #[arg(long)]
    listen: SocketAddr,
    #[arg(long)]
    workers: usize,
    /// A file with one whole HTTP reply
    #[arg(long)]
    reply: PathBuf,
    /// Close each connection after its first reply
    #[arg(long)]
    close: bool,
}

struct Floor {
    end_of_head: Finder<'static>,
    reply_bytes: usize,
    /// The reply many times over, so that a pipeline's replies need no copying.
    replies: Vec<u8>,
    close: bool,
}

impl Floor {
    /// Returns whether the connection stays open. The generator writes whole requests and reads at
    /// once, so nothing is buffered here; a request lost that way fails the trial as a timeout.
    fn answer(&self, stream: &mut TcpStream, buffer: &mut [u8]) -> bool {
        let length = match stream.read(buffer) {
            Ok(0) => return false,
            Ok(length) => length,
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        };
        let requests = self.end_of_head.find_iter(&buffer[..length]).take(MAX_DEPTH).count();
        stream.write_all(&self.replies[..requests * self.reply_bytes]).is_ok() && !self.close
    }

    fn serve(&self, address: SocketAddr) -> io::Result<()> {
        let (mut poll, mut listener) = (Poll::new()?, TcpListener::from_std(listen(address)?));
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let (mut events, mut streams) = (Events::with_capacity(1024), Slab::new());
        let mut buffer = vec![0; 64 * 1024];
        loop {
            match poll.poll(&mut events, None) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            }
            for event in &events {
                let Token(slot) = event.token();
                if event.token() == LISTENER {
                    while let Ok((mut stream, _)) = listener.accept() {
                        let token = Token(streams.vacant_key());
                        poll.registry().register(&mut stream, token, Interest::READABLE)?;
                        streams.insert(stream);
                    }
                } else if streams.get_mut(slot).is_some_and(|open| !self.answer(open, &mut buffer))
                {
                    streams.remove(slot);
                }
            }
        }
    }
}

fn main() -> io::Result<()> {
    let args = Args::parse();
    let reply = fs::read(&args.reply)?;
    let floor = Floor {
        end_of_head: Finder::new(END_OF_HEAD),
        reply_bytes: reply.len(),
        replies: reply.repeat(MAX_DEPTH),
        close: args.close,
    };
    thread::scope(|scope| {
        for _ in 1..args.workers {
            scope.spawn(|| floor.serve(args.listen).expect("a worker cannot serve"));
        }
        floor.serve(args.listen)
    })
}
