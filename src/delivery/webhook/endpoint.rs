//! One signed call, as the Standard Webhooks specification has it.

use std::time::Duration;

use anyhow::{Context, anyhow};
use ureq::Agent;

use crate::auth::Secret;
use crate::clock::wall_ms;
use crate::config::WebhookConfig;
use crate::delivery::follower::RetryAfter;
use crate::outbound;
use crate::sha256::HmacKey;

const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A reply's body is read only so that its connection can be used again.
const MAX_REPLY_BYTES: u64 = 64 << 10;

pub struct Endpoint {
    url: Secret,
    key: HmacKey,
    client: Agent,
}

impl Endpoint {
    pub fn new(table: &WebhookConfig) -> anyhow::Result<Self> {
        let client = outbound::client(table.ca.as_deref(), TIMEOUT).context("ca")?;
        let (url, key) = table.address().zip(table.key()).expect("the config has been checked");
        Ok(Self { url: String::from(url).into(), key: HmacKey::new(&key), client })
    }

    /// The error holds nothing of the URL or of the reply's body, since either may be secret.
    pub fn send(&self, id: &str, body: &str) -> anyhow::Result<()> {
        let timestamp = (wall_ms() / 1000).to_string();
        let request = self.client.post(self.url.expose());
        let mut reply = request
            .header("Content-Type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", &timestamp)
            .header("webhook-signature", self.signature(id, &timestamp, body))
            .send(body)?;
        let _ = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let status = reply.status();
        if status.is_success() {
            return Ok(());
        }
        let advice = if status.is_redirection() { ", and redirects are not followed" } else { "" };
        let error = anyhow!("it answered {status}{advice}");
        let seconds = reply.headers().get("Retry-After").and_then(|it| it.to_str().ok());
        Err(match seconds.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs) {
            Some(pause) => error.context(RetryAfter(pause.min(LONGEST_PAUSE))),
            None => error,
        })
    }

    fn signature(&self, id: &str, timestamp: &str, body: &str) -> String {
        let digest = self.key.sign(&[id, ".", timestamp, ".", body].map(str::as_bytes));
        format!("v1,{}", base64_simd::STANDARD.encode_to_string(digest))
    }
}
