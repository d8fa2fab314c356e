//! Asks a contender single questions, to see that it does the job it is being timed on.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorbuster_compare::{Claims, SALE, SECRET};
use jiff::Timestamp;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::Value;
use ureq::Agent;

use super::process::eventually;

const TIMEOUT: Duration = Duration::from_secs(30);
/// These are as long as the generator's shoppers, so their replies are too.
pub const FIRST_SHOPPER: &str = "first-shopper-01";
pub const LATE_SHOPPER: &str = "later-shopper-02";

pub struct Client {
    agent: Agent,
    address: SocketAddr,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        Self { agent: config.timeout_global(Some(TIMEOUT)).build().into(), address }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        let mut reply = self.agent.get(format!("http://{}{path}", self.address)).call()?;
        let body = reply.body_mut().read_to_string()?;
        ensure!(reply.status() == 200, "GET {path} got {}: {body}", reply.status());
        Ok(serde_json::from_str(&body)?)
    }

    fn buy(&self, token: &str, expected_status: u16) -> Result<Value> {
        let request = self.agent.post(format!("http://{}/v1/sales/{SALE}/orders", self.address));
        let mut reply = request.header("Authorization", format!("Bearer {token}")).send("")?;
        let (status, body) = (reply.status(), reply.body_mut().read_to_string()?);
        ensure!(status == expected_status, "expected {expected_status}, got {status}: {body}");
        Ok(serde_json::from_str(&body)?)
    }

    /// Bad tokens are refused, and a shopper who asks twice has one order. Takes one unit.
    pub fn check_rules(&self) -> Result<()> {
        self.buy(&token(FIRST_SHOPPER, "another secret", 3600)?, 401).context("a forged token")?;
        self.buy(&token(FIRST_SHOPPER, SECRET, -3600)?, 401).context("an expired token")?;
        let good = token(FIRST_SHOPPER, SECRET, 3600)?;
        let order = self.buy(&good, 201).context("a first purchase")?;
        ensure!(order["user"] == FIRST_SHOPPER && order["id"].is_string(), "no order: {order}");
        let repeat = self.buy(&good, 200).context("a repeated purchase")?;
        ensure!(repeat["id"] == order["id"], "the repeat of {order} is another order: {repeat}");
        Ok(())
    }

    /// Waits, since a sale's description may be a second old.
    pub fn check_available(&self, expected: u64) -> Result<()> {
        eventually(|| {
            let available = &self.get(&format!("/v1/sales/{SALE}"))?["items"][0]["available"];
            ensure!(
                *available == expected,
                "its replies leave {expected} units, its books {available}"
            );
            Ok(())
        })
    }

    /// The reply to a purchase, byte for byte.
    pub fn raw_purchase(&self, shopper: &str, close: bool) -> Result<Vec<u8>> {
        let token = token(shopper, SECRET, 3600)?;
        let close = if close { "Connection: close\r\n" } else { "" };
        let request = format!(
            "POST /v1/sales/{SALE}/orders HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {token}\r\n\
             {close}Content-Length: 0\r\n\r\n",
            self.address
        );
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(request.as_bytes())?;
        // Hanging up only once the reply has begun keeps the hang-up out of the reply's headers.
        stream.peek(&mut [0])?;
        stream.shutdown(Shutdown::Write)?;
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply)?;
        Ok(reply)
    }
}

fn token(shopper: &str, secret: &str, life_seconds: i64) -> Result<String> {
    let exp = (Timestamp::now().as_second() + life_seconds).try_into()?;
    let key = EncodingKey::from_secret(secret.as_bytes());
    Ok(jsonwebtoken::encode(&Header::default(), &Claims { sub: shopper.into(), exp }, &key)?)
}
