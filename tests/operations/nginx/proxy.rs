//! A real nginx on loopback, running deploy/nginx.conf with only its addresses and paths changed.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use tempfile::TempDir;

use crate::support::{
    Client, Response, free_port, server_program, shipped, signal, token, wait_until,
};

const SHIPPED_UPSTREAM: &str = "unix:/run/doorbuster/http.sock";

pub struct Nginx {
    pub address: SocketAddr,
    process: Child,
    _folder: TempDir,
}

impl Nginx {
    pub fn before(upstreams: &[impl Display]) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), ([127, 0, 0, 1], free_port()).into());
        // Under root, the workers run as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let here = format!("{}/", folder.path().display());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {here}{kind};"));
        let mut config = fs::read_to_string(shipped("deploy/nginx.conf")).unwrap();
        let upstream = config
            .lines()
            .find(|line| line.contains(&format!("server {SHIPPED_UPSTREAM}")))
            .unwrap()
            .to_owned();
        let pointed = |to| upstream.replace(SHIPPED_UPSTREAM, &format!("{to}"));
        for (shipped, local) in [
            (&*upstream, upstreams.iter().map(pointed).collect()),
            ("listen 80 ", format!("listen {address} ")),
            ("worker_processes auto", "worker_processes 2".into()),
            ("/run/nginx.pid", format!("{here}nginx.pid")),
            ("/var/log/nginx/", here.clone()),
            ("/var/lib/nginx/", here.clone()),
            ("http {", format!("http {{ {}", temporary.concat())),
        ] {
            assert!(config.contains(shipped), "{shipped}");
            config = config.replace(shipped, &local);
        }
        let path = format!("{here}nginx.conf");
        fs::write(&path, config).unwrap();
        let arguments = ["-c", &path, "-e", "stderr", "-g", "daemon off;"];
        let mut process =
            server_program("nginx").args(arguments).spawn().expect("nginx is installed");
        wait_until("nginx takes connections", || {
            assert!(process.try_wait().unwrap().is_none(), "nginx did not start");
            // It handles signals only once it has written this.
            folder.path().join("nginx.pid").exists() && TcpStream::connect(address).is_ok()
        });
        Self { address, process, _folder: folder }
    }

    pub fn get(&self, path: &str, headers: &[(&str, &str)]) -> Response {
        Client::connect(self.address).request("GET", path, headers, "")
    }

    pub fn as_shopper(&self, user: &str, method: &str, path: &str) -> Response {
        let bearer = format!("Bearer {}", token(user));
        Client::connect(self.address).request(method, path, &[("Authorization", &bearer)], "")
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        signal(self.process.id(), "TERM");
        self.process.wait().unwrap();
    }
}
