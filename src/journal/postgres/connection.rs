//! A blocking connection on which every call has a deadline.
//!
//! The server's own timeouts cannot end a wait for a frozen host or for a lost standby, so the
//! asynchronous driver is run here, on the caller's thread, under a timer.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::config::{LoadBalanceHosts, TargetSessionAttrs};
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::auth::Secret;
use crate::database::{display_name, postgres_settings};
use crate::journal::JournalError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Leaves time for a second host after the first has timed out.
const HANDSHAKE: Duration = Duration::from_secs(1);
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// Whatever the database's defaults are. The lock timeout keeps retries from piling up behind a
/// commit that waits for a standby.
const SESSION: &str = "SET synchronous_commit = on; SET client_min_messages = warning; \
    SET default_transaction_isolation = 'read committed'; SET lock_timeout = '1s'";

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];
type Message = Poll<Option<Result<AsyncMessage, tokio_postgres::Error>>>;
/// The socket's side of a client, which does nothing unless it is polled.
type Wire = Box<dyn FnMut(&mut Context<'_>) -> Message + Send>;

/// Connects when first used, and again after any error.
pub struct Database {
    settings: tokio_postgres::Config,
    tls: MakeRustlsConnect,
    name: String,
    session: Option<Session>,
    runtime: Runtime,
    /// Whether the session may hold a leader's lock.
    pub(super) has_beaten: bool,
}

struct Session {
    client: Client,
    wire: Wire,
    statements: HashMap<&'static str, Statement>,
}

impl Database {
    pub fn new(url: &Secret) -> anyhow::Result<Self> {
        let name = display_name(url);
        let (mut settings, tls) = postgres_settings(url, CONNECT_TIMEOUT)
            .with_context(|| format!("cannot use the URL of {name}"))?;
        // In a fixed order, a host that accepts and never answers would hide those after it.
        settings.load_balance_hosts(LoadBalanceHosts::Random);
        settings.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self {
            settings,
            tls: MakeRustlsConnect::new(tls),
            name,
            session: None,
            runtime,
            has_beaten: false,
        })
    }

    /// Fit for a log: it has no password.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// This machine's address, as the database sees it.
    pub fn own_address(&mut self) -> Result<Option<IpAddr>, JournalError> {
        self.query_one("SELECT inet_client_addr()", &[]).map(|row| row.get(0))
    }

    pub(super) fn disconnect(&mut self) {
        self.session = None;
    }

    pub(super) fn query(
        &mut self,
        sql: &'static str,
        parameters: Parameters<'_>,
        patience: Duration,
    ) -> Result<Vec<Row>, JournalError> {
        self.call(patience, async |client, statements| {
            if !statements.contains_key(sql) {
                statements.insert(sql, client.prepare(sql).await?);
            }
            client.query(&statements[sql], parameters).await
        })
    }

    pub(super) fn query_one(
        &mut self,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Row, JournalError> {
        let row = self.query(sql, parameters, PATIENCE)?.pop();
        row.ok_or_else(|| JournalError::Missing(self.name.clone()))
    }

    /// Runs statements that take no parameters, in one transaction unless they say otherwise.
    pub(super) fn script(&mut self, sql: &str, patience: Duration) -> Result<(), JournalError> {
        self.call(patience, async |client, _| client.batch_execute(sql).await)
    }

    /// A commit whose wait for the standby is cancelled reports success, with only a warning to
    /// say that it may not be replicated. So any warning makes the outcome an error.
    fn call<T>(
        &mut self,
        patience: Duration,
        work: impl AsyncFnOnce(
            &Client,
            &mut HashMap<&'static str, Statement>,
        ) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, JournalError> {
        let call = || {
            let mut session = self.session.take().map_or_else(|| self.connect(), Ok)?;
            let Session { client, wire, statements } = &mut session;
            match self.runtime.block_on(drive(wire, patience, work(client, statements)))? {
                (_, Some(warning)) => bail!("the database warned: {warning}"),
                (outcome, None) => {
                    self.session = Some(session);
                    Ok(outcome)
                }
            }
        };
        call().map_err(|error: anyhow::Error| JournalError::Io {
            action: "use",
            place: self.name.clone(),
            cause: io::Error::other(format!("{error:#}")),
        })
    }

    fn connect(&self) -> anyhow::Result<Session> {
        let patience = *self.settings.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT) + HANDSHAKE;
        self.runtime.block_on(async {
            let connecting =
                tokio::time::timeout(patience, self.settings.connect(self.tls.clone()));
            let (client, mut connection) = connecting.await.context("no host answered")??;
            let mut wire: Wire = Box::new(move |context| connection.poll_message(context));
            drive(&mut wire, PATIENCE, client.batch_execute(SESSION)).await?;
            Ok(Session { client, wire, statements: HashMap::new() })
        })
    }
}

/// Finishes `work`, and returns with it the last warning that came meanwhile.
async fn drive<T>(
    wire: &mut Wire,
    patience: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> anyhow::Result<(T, Option<String>)> {
    let (mut work, mut warning) = (pin!(work), None);
    let both = poll_fn(|context| {
        if let Poll::Ready(outcome) = work.as_mut().poll(context) {
            return Poll::Ready(outcome.map_err(anyhow::Error::from));
        }
        loop {
            match std::task::ready!(wire(context)) {
                Some(Ok(AsyncMessage::Notice(notice))) => warning = Some(notice.message().into()),
                Some(Ok(_)) => {}
                Some(Err(error)) => return Poll::Ready(Err(error.into())),
                None => return Poll::Ready(Err(anyhow!("the connection closed"))),
            }
        }
    });
    let outcome = tokio::time::timeout(patience, both).await;
    Ok((outcome.with_context(|| format!("no answer within {patience:?}"))??, warning))
}
