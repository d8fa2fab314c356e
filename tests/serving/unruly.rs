//! Clients that take more than their share.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use socket2::SockRef;

use crate::support::{Client, Shop, sale, wait_until};
use crate::{TIME, open_shop, to_orders};

/// The CPU time of the workers, in hundredths of a second.
fn workers_ticks(pid: u32) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("stat")));
    let ticks = |stat: String| -> u64 {
        stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
    };
    stats.flatten().filter(|stat| stat.contains("(worker-")).map(ticks).sum()
}

#[test]
fn with_64_descriptors_200_clients_are_served_as_room_returns() {
    let shop = Shop::new(&format!("request_timeout = '5m'\n{}", sale(200, "")));
    let server = shop.serve_with(shop.limited_serve("-n 64"));
    let first = server.buy("0").id();
    let mut clients: Vec<Client> = (1..200).map(|_| server.connect()).collect();
    for (client, number) in clients.iter_mut().zip(1..) {
        client.write(to_orders("POST", &number.to_string(), ""));
    }
    let before = workers_ticks(server.pid());
    std::thread::sleep(Duration::from_secs(1));
    assert!(workers_ticks(server.pid()) - before < 20, "the workers spin while they are full");
    server.pay(&first, "p1").expect(200);
    // Each leaves once it is served, since the workers' queues do not move in step.
    std::thread::scope(|scope| {
        for mut client in clients {
            scope.spawn(move || client.read().expect(201));
        }
    });
    assert_eq!(server.counts(), [0, 199, 1]);
}

#[test]
fn the_descriptor_table_has_room_for_the_crowd_before_it_comes() {
    let shop = Shop::new(&sale(1, ""));
    let server = shop.serve_with(shop.limited_serve("-n 1024"));
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    assert!(status.contains("FDSize:\t1024\n"), "{status}");
}

#[test]
fn silent_connections_give_way_when_others_wait_at_the_cap() {
    let settings = "workers = 1\nmax_connections = 4\nrequest_timeout = '1s'\nidle_timeout = '1h'";
    let (_shop, server) = open_shop(settings);
    let mut silent: Vec<Client> = (0..4).map(|_| server.connect()).collect();
    server.buy("ann").expect(201);
    assert!(silent[0].is_closed());
}

#[test]
fn a_client_that_pipelines_and_never_reads_is_no_longer_read_from_and_then_dropped() {
    let (_shop, server) = open_shop("workers = 1\nrequest_timeout = '2s'");
    let (hoarder, requests) = (server.connect(), TIME.repeat(1000));
    hoarder.stream().set_nonblocking(true).unwrap();
    let (mut sent, mut buyers) = (0, 0..);
    wait_until("the server drops the client", || {
        loop {
            match hoarder.stream().write(&requests.as_bytes()[sent % TIME.len()..]) {
                Ok(length) => sent += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(_) => return true,
            }
            assert!(sent < 64 << 20, "the server reads on, far past what the kernel buffers");
        }
        server.buy(&buyers.next().unwrap().to_string()).expect(201);
        false
    });
    assert!(buyers.start > 0);
}

#[test]
fn a_reply_never_reaches_the_next_user_of_a_reset_connection_s_slot() {
    let (_shop, server) = open_shop("workers = 1");
    for number in 0..100 {
        let mut quitter = server.connect();
        SockRef::from(quitter.stream()).set_linger(Some(Duration::ZERO)).unwrap();
        quitter.write(to_orders("POST", &format!("quitter-{number}"), ""));
        drop(quitter);
        let user = format!("stayer-{number}");
        assert_eq!(server.buy(&user).expect(201)["user"], user);
    }
}
