//! Two servers must never sell one stock, and a start refuses no connection.

use std::fs;
use std::net::SocketAddr;
use std::process::{Child, Stdio};

use crate::support::{Client, Shop, free_port, run, sale, signal, wait_until};
use crate::{open_shop, to_orders};

/// A server that cannot finish its replay, because its first segment is a pipe with no writer.
struct Replaying(Child);

impl Replaying {
    fn start(shop: &Shop) -> Self {
        fs::create_dir_all(shop.path().join("data/journal")).unwrap();
        let first = shop.path().join("data/journal/00000000000000000001.log");
        run(std::process::Command::new("mkfifo").arg(first));
        Self(shop.command(&["serve"]).stdout(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Replaying {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn shop_on_known_ports() -> (Shop, [SocketAddr; 2]) {
    let [public, admin] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
    let config = format!("listen = '{public}'\nadmin.listen = '{admin}'\n{}", sale(1, ""));
    (Shop::new(&config), [public, admin])
}

fn connect_once_held(address: SocketAddr) -> Client {
    let mut client = None;
    wait_until("the port is held", || {
        client = Client::try_connect(address).ok();
        client.is_some()
    });
    client.unwrap()
}

#[test]
fn the_ports_are_held_during_replay_and_a_signal_ends_it_with_0() {
    for name in ["TERM", "INT"] {
        let (shop, addresses) = shop_on_known_ports();
        let mut server = Replaying::start(&shop);
        let _waiting = addresses.map(connect_once_held);
        let error = shop.fails(&["serve"]);
        assert!(error.contains("data is in use by another doorbuster"), "{error}");
        signal(server.0.id(), name);
        wait_until("it exits", || server.0.try_wait().unwrap().is_some());
        assert!(server.0.wait().unwrap().success());
        let printed = std::io::read_to_string(server.0.stdout.take().unwrap()).unwrap();
        assert_eq!(printed, "", "it was never ready");
    }
}

#[test]
#[ignore = "needs strace"]
fn a_purchase_sent_during_recovery_is_answered_after_it() {
    let (shop, [public, _]) = shop_on_known_ports();
    std::thread::scope(|scope| {
        let server = scope.spawn(|| shop.serve_with(shop.traced_serve("delay_exit=2s:when=1")));
        let mut client = connect_once_held(public);
        assert!(!shop.path().join("data/journal/00000000000000000001.log").exists());
        client.write(to_orders("POST", "ann", ""));
        client.read().expect(201);
        client.request("GET", "/healthz", &[], "").expect(200);
        server.join().unwrap();
    });
}

#[test]
fn a_second_server_on_the_same_port_refuses_to_start() {
    let (_shop, server) = open_shop("");
    for (key, address) in [("listen", server.public), ("admin.listen", server.admin)] {
        let second = Shop::new(&format!("{key} = '{address}'\n{}", sale(1, "")));
        let error = second.fails(&["serve"]);
        assert!(error.contains(&format!("{address} is already in use")), "{error}");
    }
    server.buy("ann").expect(201);
}

#[test]
fn a_second_server_on_the_same_data_directory_refuses_to_start() {
    let (shop, server) = open_shop("");
    let error = shop.fails(&["serve"]);
    assert!(error.contains("data is in use by another doorbuster"), "{error}");
    server.buy("ann").expect(201);
}

#[test]
fn a_killed_server_leaves_its_port_and_its_directory_free() {
    let (shop, server) = open_shop("");
    let (address, mut client) = (server.public, server.connect());
    client.request("GET", "/healthz", &[], "").expect(200);
    drop(server);
    shop.configure(&format!("listen = '{address}'"));
    shop.serve().buy("ann").expect(201);
}
