//! The pages, embedded in the binary.

use super::exchange::{Answer, Exchange};
use super::outcome::Outcome;
use crate::config::Config;
use crate::http::Status;

pub struct Assets;

impl Assets {
    pub fn new(_config: &Config) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// A file of the sale page.
    pub fn public(&self, exchange: &mut Exchange<'_>) -> Answer {
        if exchange.request.path != "/" {
            return Err(Outcome::NotFound.into());
        }
        let page = include_bytes!("../../static/index.html");
        exchange.reply.send(Status::OK, &[b"Content-Type: text/html; charset=utf-8\r\n"], page);
        Ok(Outcome::Ok)
    }
}
