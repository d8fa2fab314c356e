//! A loopback relay in front of a database, which can lose what is sent through it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

pub struct Cable {
    pub port: u16,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Faults {
    cut: AtomicBool,
    lose_next_appends_reply: AtomicBool,
}

impl Cable {
    pub fn to(database_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cable = Self { port: listener.local_addr().unwrap().port(), faults: Arc::default() };
        let faults = cable.faults.clone();
        std::thread::spawn(move || {
            for node in listener.incoming().flatten() {
                if let Ok(database) = TcpStream::connect(("127.0.0.1", database_port)) {
                    join(node, database, faults.clone());
                }
            }
        });
        cable
    }

    /// While it is cut, bytes vanish and no connection is told so.
    pub fn set_cut(&self, cut: bool) {
        self.faults.cut.store(cut, SeqCst);
    }

    /// The next frame reaches the database, and its sender never hears the outcome.
    pub fn lose_next_appends_reply(&self) {
        self.faults.lose_next_appends_reply.store(true, SeqCst);
    }
}

fn join(node: TcpStream, database: TcpStream, faults: Arc<Faults>) {
    let deaf = Arc::new(AtomicBool::new(false));
    let (up_faults, up_deaf) = (faults.clone(), deaf.clone());
    relay(&node, &database, move |bytes| {
        let is_append = bytes.windows(4).any(|window| window == b"\xD0FRM");
        if is_append && up_faults.lose_next_appends_reply.swap(false, SeqCst) {
            up_deaf.store(true, SeqCst);
        }
        !up_faults.cut.load(SeqCst)
    });
    relay(&database, &node, move |_| !faults.cut.load(SeqCst) && !deaf.load(SeqCst));
}

/// After one loss nothing more gets through, since TCP never delivers around a gap.
fn relay(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let (mut buffer, mut intact) = (vec![0; 64 << 10], true);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            intact = intact && passes(&buffer[..length]) && to.write_all(&buffer[..length]).is_ok();
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
