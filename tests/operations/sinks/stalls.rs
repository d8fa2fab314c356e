//! A database that takes the connection and then stops answering.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::database::Database;
use super::tls::{certificates, serve_tls};
use super::{is_caught_up, sink};
use crate::support::{Server, Shop, sale, wait_until};

/// A relay on which a connection falls silent once either side has sent `trigger`.
struct Stall {
    port: u16,
    state: Arc<State>,
}

struct State {
    trigger: &'static [u8],
    database_port: u16,
    is_armed: AtomicBool,
    hits: AtomicUsize,
}

impl Stall {
    fn before(database: &Database, trigger: &'static [u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let database_port = database.port();
        let state =
            Arc::new(State { trigger, database_port, is_armed: true.into(), hits: 0.into() });
        let stall = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        std::thread::spawn(move || {
            for sink in listener.incoming().flatten() {
                let Ok(database) = TcpStream::connect(("127.0.0.1", database_port)) else { return };
                let is_silent = Arc::new(AtomicBool::new(false));
                relay(&sink, &database, state.clone(), is_silent.clone());
                relay(&database, &sink, state.clone(), is_silent);
            }
        });
        stall
    }

    fn hits(&self) -> usize {
        self.state.hits.load(SeqCst)
    }
}

fn relay(from: &TcpStream, to: &TcpStream, state: Arc<State>, is_silent: Arc<AtomicBool>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    // A database's own timeout must not reach the sink, or the sink would need none.
    let is_from_sink = from.peer_addr().unwrap().port() != state.database_port;
    std::thread::spawn(move || {
        let mut buffer = [0; 16_384];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            let is_hit = (0..length).any(|start| bytes[start..].starts_with(state.trigger));
            if is_hit && state.is_armed.load(SeqCst) && !is_silent.swap(true, SeqCst) {
                state.hits.fetch_add(1, SeqCst);
            }
            if !is_silent.load(SeqCst) && to.write_all(bytes).is_err() {
                break;
            }
        }
        if is_from_sink || !is_silent.load(SeqCst) {
            drop(to.shutdown(Shutdown::Both));
        }
    });
}

fn timeouts(server: &Server) -> usize {
    let is_timeout =
        |line: &&str| line.contains("a sink is failing") && line.contains("no answer within");
    server.log().lines().filter(is_timeout).count()
}

pub fn silence_is_noticed_and_holds_nothing_up(mut database: Database) {
    let folder = certificates();
    serve_tls(&mut database, folder.path(), "server");
    let plain = database.pick("sslmode=disable", "ssl-mode=DISABLED");
    let points: [(&[u8], &str); 6] = [
        (b"", ""),
        (b"\x16\x03\x01", ""), // The start of a TLS handshake.
        (b"at_2", plain),      // The login, which names the database.
        (b"INSERT INTO doorbuster_orders", plain),
        (b"INSERT INTO doorbuster_stock", plain),
        (b"\x17\x03\x03", ""), // Any encrypted record. It is armed once the sink has logged in.
    ];
    let (mut config, mut stalls) = (String::new(), Vec::new());
    for (index, (trigger, options)) in points.into_iter().enumerate() {
        database.session().run(&format!("CREATE DATABASE at_{index}"));
        let stall = Stall::before(&database, trigger);
        let account = database.pick("postgres://postgres", "mysql://root");
        config += &sink(&format!("{account}@127.0.0.1:{}/at_{index}?{options}", stall.port));
        stalls.push(stall);
    }
    let arm = |on| stalls.iter().for_each(|stall| stall.state.is_armed.store(on, SeqCst));
    let shop = Shop::new(&config);

    stalls[5].state.is_armed.store(false, SeqCst);
    let server = shop.serve();
    wait_until("the sinks that get through deliver", || server.metric("sink_up") == 3.0);
    arm(true);
    let terms = r#"{"starts_at": "2020-01-01T00:00:00Z", "ends_at": "2100-01-01T00:00:00Z",
        "items": [{"sku": "a", "stock": 1}]}"#;
    server.as_admin("PUT", "/v1/sales/drop", terms).expect(201);
    server.buy("ann").expect(201);
    wait_until("every sink times out", || timeouts(&server) == stalls.len());
    assert_eq!(server.metric("sink_up"), 0.0);
    wait_until("every sink tries again", || stalls.iter().all(|stall| stall.hits() >= 2));
    let log = shop.path().join("server.log");
    assert!(server.terminate().success());
    assert!(std::fs::read_to_string(log).unwrap().contains("a sink is behind"));

    let hits = Vec::from_iter(stalls.iter().map(Stall::hits));
    let server = shop.serve();
    wait_until("all stall again", || stalls.iter().zip(&hits).all(|(s, &then)| s.hits() > then));
    arm(false);
    wait_until("every sink recovers by itself", || is_caught_up(&server));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_silent_host_does_not_hide_the_next_one() {
    let database = Database::postgres();
    let silent = Stall::before(&database, b"");
    let url = database.url().replace('@', &format!("@127.0.0.1:{},", silent.port));
    let shop = Shop::new(&(sale(1, "") + &sink(&(url + "?connect_timeout=1"))));
    let server = shop.serve();
    wait_until("the second host is written to", || is_caught_up(&server));
    assert_eq!(silent.hits(), 1);
}
