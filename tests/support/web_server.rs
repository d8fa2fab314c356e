//! A web server on loopback, for Doorbuster to call.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::{Authority, Server, wait_until};

pub const WEBHOOK_SECRET: &str = "whsec_YSB0ZXN0IGtleSBmb3IgdGhlIHdlYmhvb2tzISEhIQ==";

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    /// By name in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
    pub at: Instant,
}

/// The status, followed by any further header lines; and the body.
type Respond = dyn Fn(&Call) -> (String, String) + Send + Sync;

pub struct WebServer {
    /// With no final slash.
    pub url: String,
    state: Arc<State>,
}

struct State {
    calls: Mutex<Vec<Call>>,
    respond: Mutex<Arc<Respond>>,
}

impl WebServer {
    /// It answers 204 until it is told otherwise, over TLS if there is an authority.
    pub fn start(authority: Option<&Authority>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tls = authority.map(|authority| {
            let (cert, key) = authority.issue(2100);
            let provider = rustls::crypto::aws_lc_rs::default_provider();
            let config = ServerConfig::builder_with_provider(provider.into());
            let config =
                config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
            Arc::new(config.with_single_cert(vec![cert.into()], PrivateKeyDer::from(key)).unwrap())
        });
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let respond = Mutex::new(Arc::new(|_: &Call| ("204".into(), String::new())) as _);
        let state = Arc::new(State { calls: Mutex::default(), respond });
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        state.serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream))
                    }
                    None => state.serve(stream),
                });
            }
        });
        Self { url, state }
    }

    /// Its URL with an address that Doorbuster does not take for loopback.
    pub fn seemingly_remote_url(&self) -> String {
        self.url.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    }

    pub fn respond(&self, with: impl Fn(&Call) -> (String, String) + Send + Sync + 'static) {
        *self.state.respond.lock().unwrap() = Arc::new(with);
    }

    pub fn answer(&self, status: &str) {
        let status = status.to_owned();
        self.respond(move |_| (status.clone(), String::new()));
    }

    /// A table that sends events here. `options` are further lines of it.
    pub fn webhook(&self, options: &str) -> String {
        format!("[[webhook]]\nurl = '{}/hook'\nsecret = '{WEBHOOK_SECRET}'\n{options}\n", self.url)
    }

    /// The body of each call.
    pub fn events(&self) -> Vec<Value> {
        self.calls().iter().map(|call| call.body.parse().unwrap()).collect()
    }

    /// The shopper of each event about an order.
    pub fn shoppers(&self) -> Vec<String> {
        self.events()
            .iter()
            .filter_map(|it| it["order"]["user"].as_str().map(String::from))
            .collect()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.calls.lock().unwrap().clone()
    }
}

impl Server {
    #[track_caller]
    pub fn await_webhooks(&self) {
        wait_until("the webhooks catch up", || self.metric("webhook_lag_events") == 0.0);
    }
}

impl State {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                return Ok(());
            };
            let fields = head.iter().filter_map(|line| line.split_once(": "));
            let headers: HashMap<_, String> =
                fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
            let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
            reader.read_exact(&mut body)?;
            let body = String::from_utf8(body).unwrap();
            let call = Call { path: path.into(), headers, body, at: Instant::now() };
            let respond = self.respond.lock().unwrap().clone();
            self.calls.lock().unwrap().push(call.clone());
            let (head, body) = respond(&call);
            let (status, lines) = head.split_at(3);
            let length = body.len();
            let reply =
                format!("HTTP/1.1 {status} -{lines}\r\nContent-Length: {length}\r\n\r\n{body}");
            reader.get_mut().write_all(reply.as_bytes())?;
            reader.get_mut().flush()?;
        }
    }
}
