//! `doorbuster serve` on a shop's config.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::common::{Shop, server_binary};

pub struct Server {
    child: Child,
    printed: Lines<BufReader<ChildStdout>>,
    pub url: String,
}

impl Server {
    pub fn start(shop: &Shop) -> Self {
        let mut command = Command::new(server_binary());
        command.arg("serve").current_dir(shop.folder.path());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let printed = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Self { child, printed, url: String::new() };
        server.url = server.next_listener();
        server
    }

    /// Call it once, and only if the config has `[tls]`.
    pub fn tls_url(&mut self) -> String {
        self.next_listener()
    }

    fn next_listener(&mut self) -> String {
        let url = |line: String| line.strip_prefix("listening on ").map(str::to_owned);
        self.printed.find_map(|line| url(line.unwrap())).expect("the server did not start")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
