//! A headless Chromium, spoken to in its DevTools protocol over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::PATIENCE;

/// A name for loopback that browsers do not trust, so its pages get no `crypto.subtle`.
pub const PLAIN_HOST: &str = "shop.test";

pub struct Chromium {
    child: Child,
    messages: Receiver<Value>,
    last_id: u64,
    session: Option<Value>,
    /// Every event so far.
    pub events: Vec<Value>,
    profile: TempDir,
}

impl Chromium {
    /// Starts the `chromium` on the path, attached to a blank tab.
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium takes commands on descriptor 3 and answers on 4.
        let mut child = Command::new("sh")
            .args(["-c", "exec chromium \"$@\" 3<&0 4>&1 </dev/null >&2", "sh"])
            .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(["--disable-sync", "--remote-debugging-pipe", "--no-proxy-server"])
            .args(["--no-startup-window", "--accept-lang=en-US"])
            .arg("--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .args(is_root.then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(profile.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let frames = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            frames
                .map(|frame| serde_json::from_slice(&frame).unwrap())
                .try_for_each(|m| sender.send(m))
        });
        let mut browser =
            Self { child, messages, last_id: 0, session: None, events: Vec::new(), profile };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    pub fn try_call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.send(method, params);
        loop {
            let Ok(mut message) = self.messages.recv_timeout(PATIENCE) else {
                let log = std::fs::read_to_string(self.profile.path().join("log")).unwrap();
                panic!("chromium did not answer {method}: {log}");
            };
            if message["id"] == id {
                return message.get_mut("result").map(Value::take).ok_or(message);
            }
            if message["method"] == "Page.javascriptDialogOpening" {
                self.send("Page.handleJavaScriptDialog", json!({ "accept": true }));
            }
            self.events.push(message);
        }
    }

    fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        // If it has gone, the wait for its answer says why.
        let _ = self.child.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes());
        self.last_id
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Killing it would leave its helpers writing to the profile.
        self.session = None;
        self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
