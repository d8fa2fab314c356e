//! A blocking connection to PostgreSQL on which every call has a deadline.
//!
//! The server's own timeouts cannot end a wait for a frozen host or for a lost standby, so the
//! asynchronous driver is run here, on the caller's thread, under a timer.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::{AsyncMessage, Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::postgres_settings;
use crate::auth::Secret;

/// The socket's side of a client, which does nothing unless it is polled.
type Wire = Box<dyn FnMut(&mut Context<'_>) -> Poll<Option<Result<AsyncMessage, Error>>> + Send>;

/// Makes connections to whichever of a URL's hosts is writable.
pub struct PostgresConnector {
    pub settings: Config,
    tls: MakeRustlsConnect,
    runtime: Arc<Runtime>,
}

/// After an error it must not be used again.
pub struct PostgresConnection {
    client: Client,
    wire: Wire,
    /// The last warning that came during the latest call.
    pub warning: Option<String>,
    runtime: Arc<Runtime>,
}

impl PostgresConnector {
    /// `connect_timeout` applies to each host, unless the URL has its own.
    pub fn new(url: &Secret, connect_timeout: Duration) -> anyhow::Result<Self> {
        let (mut settings, tls) = postgres_settings(url, connect_timeout)?;
        settings.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let runtime = Arc::new(Builder::new_current_thread().enable_all().build()?);
        Ok(Self { settings, tls: MakeRustlsConnect::new(tls), runtime })
    }

    /// Waits for one host's timeout, and then `extra` for a handshake or for other hosts.
    pub fn connect(&self, extra: Duration) -> anyhow::Result<PostgresConnection> {
        let patience = self.settings.get_connect_timeout().map_or(extra, |&host| host + extra);
        let connecting =
            async { tokio::time::timeout(patience, self.settings.connect(self.tls.clone())).await };
        let (client, mut socket) =
            self.runtime.block_on(connecting).context("no host answered")??;
        let wire = Box::new(move |context: &mut Context<'_>| socket.poll_message(context));
        Ok(PostgresConnection { client, wire, warning: None, runtime: self.runtime.clone() })
    }
}

impl PostgresConnection {
    pub fn run<T>(
        &mut self,
        patience: Duration,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> anyhow::Result<T> {
        let Self { client, wire, warning, runtime } = self;
        *warning = None;
        let mut work = pin!(work(client));
        let both = poll_fn(|context| {
            if let Poll::Ready(outcome) = work.as_mut().poll(context) {
                return Poll::Ready(outcome.map_err(anyhow::Error::from));
            }
            loop {
                match std::task::ready!(wire(context)) {
                    Some(Ok(AsyncMessage::Notice(notice))) => {
                        *warning = Some(notice.message().into())
                    }
                    Some(Ok(_)) => {}
                    Some(Err(error)) => return Poll::Ready(Err(error.into())),
                    None => return Poll::Ready(Err(anyhow!("the connection closed"))),
                }
            }
        });
        let outcome = runtime.block_on(async { tokio::time::timeout(patience, both).await });
        outcome.with_context(|| format!("no answer within {patience:?}"))?
    }
}
