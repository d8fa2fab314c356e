//! Writes shoppers' calls as HTTP and carries them over blocking, pipelined connections.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use doorbuster::Moment;
use serde_json::json;

use super::evidence::{Change, Payment};
use super::habits::{Flaw, Person};
use super::script::Script;
use super::shopper::{Call, Reply};
use crate::credentials::{Login, Mint};
use crate::http::Head;

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// Shoppers' addresses come from the reserved 240.0.0.0/4, which no rule is likely to exempt.
const FIRST_ADDRESS: u32 = 0xF000_0000;

pub fn request(call: &Call, shopper: &Person, script: &Script) -> String {
    let sale = format!("/v1/sales/{}", script.sale.id);
    let post = |order, verb, body: serde_json::Value| {
        ("POST", format!("/v1/orders/{order}/{verb}"), body.to_string())
    };
    let (method, path, body) = match call {
        Call::Pass => ("GET", format!("{sale}/pass"), String::new()),
        Call::Buy { body, .. } => ("POST", format!("{sale}/orders"), body.clone()),
        Call::Look { order } => ("GET", format!("/v1/orders/{order}"), String::new()),
        Call::Cancel { order } => ("POST", format!("/v1/orders/{order}/cancel"), String::new()),
        Call::Pay(Payment { order, id, amount, currency, .. }) => {
            post(order, "pay", json!({ "payment_id": id, "amount": amount, "currency": currency }))
        }
        Call::Refund { order, payment } => post(order, "refund", json!({ "payment_id": payment })),
        Call::Amend { order, change: Change::Extend { until_ms } } => {
            post(order, "extend", json!({ "until": Moment::from_ms(*until_ms) }))
        }
        Call::Amend { order, change: Change::Void { restock } } => {
            post(order, "void", json!({ "reason": "rehearsal", "restock": restock }))
        }
        Call::Amend { order, change: Change::RefundOne { payment, restock } } => {
            let body = json!({
                "payment_id": payment, "quantity": 1, "refund_id": "one", "restock": restock,
            });
            post(order, "refund", body)
        }
        Call::Block => {
            let body = json!({ "users": shopper.ring(), "void": true });
            ("POST", "/v1/blocked".to_owned(), body.to_string())
        }
    };
    let mut headers = if is_for_admin(call) {
        format!("Authorization: Bearer {}\r\n", script.admin_token)
    } else {
        let token = Mint::new(&login(shopper, script)).token(&shopper.user());
        let address = Ipv4Addr::from(FIRST_ADDRESS + shopper.number as u32);
        format!("Authorization: Bearer {token}\r\nX-Forwarded-For: {address}\r\n")
    };
    if let Call::Buy { key, pass, .. } = call {
        headers.extend(key.map(|(tab, nth)| format!("Idempotency-Key: purchase-{tab}-{nth}\r\n")));
        headers.extend(pass.as_ref().map(|pass| pass.signature_header(&path, &body)));
    }
    let length = body.len();
    format!(
        "{method} {path} HTTP/1.1\r\nHost: rehearsal\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
    )
}

/// The shop's backend makes these calls, on the admin listener.
pub fn is_for_admin(call: &Call) -> bool {
    matches!(call, Call::Pay(_) | Call::Refund { .. } | Call::Amend { .. } | Call::Block)
}

fn login(shopper: &Person, script: &Script) -> Login {
    let mut login = Login { level: shopper.level, ..script.login.clone() };
    match shopper.flaw {
        Some(Flaw::Token) => login.secret.push('?'),
        Some(Flaw::Level) => login.level = script.sale.min_level - 1,
        Some(Flaw::Challenge) => login.challenge = None,
        Some(Flaw::Signature | Flaw::HiddenItem) | None => {}
    }
    login
}

/// A connection that takes a batch of requests and then reads their replies. Any failure leaves
/// the rest of the batch unanswered, and the next batch connects afresh.
#[derive(Default)]
pub struct Pipe {
    stream: Option<TcpStream>,
    outgoing: String,
    /// The caller's tag for each request of the batch.
    tags: Vec<usize>,
}

impl Pipe {
    pub fn push(&mut self, tag: usize, request: &str) {
        self.outgoing += request;
        self.tags.push(tag);
    }

    pub fn needs_connection(&self) -> bool {
        self.stream.is_none() && !self.tags.is_empty()
    }

    pub fn connect(&mut self, address: SocketAddr) {
        let open = || {
            let stream = TcpStream::connect_timeout(&address, REPLY_TIMEOUT)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
            stream.set_write_timeout(Some(REPLY_TIMEOUT))?;
            io::Result::Ok(stream)
        };
        self.stream = open().ok();
    }

    pub fn send(&mut self) {
        self.stream.take_if(|stream| stream.write_all(self.outgoing.as_bytes()).is_err());
        self.outgoing.clear();
    }

    pub fn receive(&mut self, mut deliver: impl FnMut(usize, Reply)) {
        let tags = &self.tags;
        self.stream.take_if(|stream| read_replies(stream, tags, &mut deliver).is_err());
        self.tags.clear();
    }
}

fn read_replies(
    stream: &mut TcpStream,
    tags: &[usize],
    deliver: &mut impl FnMut(usize, Reply),
) -> io::Result<()> {
    let (mut bytes, mut start) = (Vec::new(), 0);
    let mut chunk = [0; 16 * 1024];
    for &tag in tags {
        let (head, body) = loop {
            let unread = &bytes[start..];
            if let Some(head) = Head::parse(unread)?
                && let Some(body) = head.body(unread)?
            {
                break (head, body);
            }
            match stream.read(&mut chunk)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => bytes.extend_from_slice(&chunk[..length]),
            }
        };
        start += body.end;
        deliver(tag, Reply { status: head.status, body: body.bytes.into_owned() });
    }
    Ok(())
}
