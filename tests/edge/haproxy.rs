//! A real HAProxy that passes TLS through, after a PROXY header.

use std::net::{SocketAddr, TcpStream};
use std::process::Child;

use crate::support::{Client, free_port, server_program, wait_until};
use crate::{Edge, IP_LIMIT, buy};

struct Haproxy(Child);

impl Drop for Haproxy {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs HAProxy"]
fn each_client_behind_haproxy_has_its_own_limit_and_health_checks_pass() {
    for version in ["send-proxy", "send-proxy-v2"] {
        let settings = "tls.proxy_protocol = true\ntrusted_proxies = ['127.0.0.1']";
        let edge = Edge::open(&format!("{settings}\n{IP_LIMIT}"));
        let (front, back) = (SocketAddr::from(([127, 0, 0, 1], free_port())), edge.server.tls());
        let config = format!(
            "listen drop
                mode tcp
                bind {front}
                timeout connect 60s
                timeout client 60s
                timeout server 60s
                timeout check 60s
                option httpchk GET /healthz
                server node {back} {version} check check-ssl ca-file ca.pem inter 1s\n"
        );
        std::fs::write(edge.shop.path().join("haproxy.cfg"), config).unwrap();
        let mut command = server_program("haproxy");
        command.current_dir(edge.shop.path()).args(["-db", "-f", "haproxy.cfg"]);
        let _haproxy = Haproxy(command.spawn().expect("HAProxy is installed"));
        wait_until("a health check has been answered", || {
            edge.server.metric("requests_total{outcome=\"ok\"}") > 0.0
                && TcpStream::connect(front).is_ok()
        });
        for from in [2, 3] {
            let statuses = ["192.0.2.1", "192.0.2.2", "192.0.2.3"].map(|claimed| {
                let mut client = Client::connect_from(from, front).secured(edge.authority.client());
                buy(&mut client, &[("X-Forwarded-For", claimed)])
            });
            assert_eq!(statuses, [201, 201, 429], "{version} from 127.0.0.{from}");
        }
    }
}
