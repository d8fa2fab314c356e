//! Sending each event to a shop's endpoint, in order and at least once. See docs/webhooks.md.

mod cursor;
mod endpoint;

use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::Source;
use super::follower::{Destination, Follower, Timing};
use super::source::Bookmark;
use crate::config::{Config, WebhookConfig};
use crate::event::{Event, Seq};
use crate::journal::{JournalId, Tail};
use crate::terms::InvalidValue;
use cursor::StoredCursor;
use endpoint::Endpoint;

/// The cursor is stored after each round, so a crash repeats at most this long a run of events.
const ROUND: Duration = Duration::from_secs(1);

pub struct Webhook {
    endpoint: Endpoint,
    types: Option<Vec<String>>,
    stored: StoredCursor,
    /// What `stored` held when it was last read or written, and when that was.
    synced: (Seq, Option<Instant>),
    /// Whether this node was the one to send in the last round.
    was_sender: bool,
    has_warned_of_gap: bool,
    bookmark: Bookmark,
    /// The event just before the bookmark, until the endpoint has taken it.
    unsent: Option<Message>,
}

struct Message {
    seq: Seq,
    body: String,
}

/// Finds the faults that the config alone does not show. `known_types` are the feed's.
pub fn check_webhooks(config: &Config, known_types: &[&str]) -> anyhow::Result<()> {
    for (index, table) in config.webhooks.iter().enumerate() {
        Endpoint::new(table).with_context(|| format!("webhook[{index}]"))?;
        for name in table.events.iter().flatten() {
            InvalidValue::unless(
                known_types.contains(&&**name),
                &format!("webhook[{index}].events"),
                &format!("no event has the type {name:?}; use {}", known_types.join(", ")),
            )?;
        }
    }
    Ok(())
}

/// `None` for a webhook that has never run, and so is owed nothing.
pub fn delivered_up_to(
    config: &Config,
    table: &WebhookConfig,
    id: JournalId,
) -> anyhow::Result<Option<Seq>> {
    StoredCursor::new(config, table, id)?.load()
}

/// Copies the cursors in the data directory to the config's database, unless it has them.
pub fn move_webhook_cursors(config: &Config, id: JournalId) -> anyhow::Result<()> {
    for table in &config.webhooks {
        if let Some(seq) = StoredCursor::in_files(&config.data_dir, table, id).load()? {
            StoredCursor::new(config, table, id)?.load_or_create(seq)?;
        }
    }
    Ok(())
}

impl Webhook {
    pub fn new(config: &Config, table: &WebhookConfig, id: JournalId) -> anyhow::Result<Self> {
        Ok(Self {
            endpoint: Endpoint::new(table)?,
            types: table.events.clone(),
            stored: StoredCursor::new(config, table, id)?,
            synced: (0, None),
            was_sender: false,
            has_warned_of_gap: false,
            bookmark: Bookmark::default(),
            unsent: None,
        })
    }

    /// Returns its cursor, which for a new webhook is `end`. Later events are owed to it from
    /// now on, whatever happens to the process.
    pub fn enrol(&mut self, end: Seq) -> anyhow::Result<Seq> {
        self.stored.load_or_create(end)
    }

    /// Returns whether it sent any. `cursor` moves past each event that is done with.
    fn send_events(
        &mut self,
        follower: &Follower,
        source: &Arc<dyn Source>,
        cursor: &mut Seq,
    ) -> anyhow::Result<bool> {
        let (started, durable) = (Instant::now(), source.catalog().journal().durable());
        // Another node may have sent it meanwhile.
        self.unsent.take_if(|message| message.seq <= *cursor);
        let read_up_to = self.unsent.as_ref().map_or(*cursor, |message| message.seq);
        let mut tail = match self.bookmark.take(source, read_up_to) {
            Some(tail) => tail,
            None => Tail::after(source.history(), read_up_to)?,
        };
        let mut send_all = || {
            let mut has_sent = false;
            while *cursor < durable && started.elapsed() < ROUND && may_send(follower) {
                if self.unsent.is_none() {
                    self.unsent = self.read_next(&mut tail, &**source, durable)?;
                }
                if let Some(Message { seq, body }) = &self.unsent {
                    self.endpoint.send(&format!("evt_{}_{seq}", source.history().id()), body)?;
                    (self.unsent, has_sent) = (None, true);
                }
                *cursor = tail.cursor();
            }
            Ok(has_sent)
        };
        let outcome = send_all();
        // A reader that has failed is of no further use.
        if outcome.is_ok() || self.unsent.is_some() {
            self.bookmark.keep(source, tail);
        }
        outcome
    }

    /// Reads one event. `None` if it is not for this webhook.
    fn read_next(
        &mut self,
        tail: &mut Tail,
        source: &dyn Source,
        durable: Seq,
    ) -> anyhow::Result<Option<Message>> {
        let wants =
            |kind: &str| self.types.as_ref().is_none_or(|all| all.iter().any(|t| t == kind));
        let mut message = None;
        tail.read(durable, 1, |seq, event| {
            if matches!(event, Event::Gap { .. }) && !replace(&mut self.has_warned_of_gap, true) {
                tracing::warn!(seq, "a webhook passes over events that were archived without it");
            }
            message = source.show(seq, event, &wants).map(|body| Message { seq, body });
        })?;
        Ok(message)
    }

    /// Stores `cursor` if it is further along, and otherwise reads what another node has stored.
    fn sync(&mut self, cursor: Seq) -> anyhow::Result<Seq> {
        let stored = match self.synced {
            (stored, Some(_)) if cursor > stored => self.stored.save(cursor).map(|()| cursor),
            _ => self.stored.load().map(Option::unwrap_or_default),
        };
        self.synced = (stored.context("cannot keep its cursor")?, Some(Instant::now()));
        Ok(cursor.max(self.synced.0))
    }
}

/// Asked before each call, so a leader that has lost its lease starts no other.
fn may_send(follower: &Follower) -> bool {
    (follower.source)().decides(follower.clock.now())
        && !follower.is_removed.load(Relaxed)
        && follower.replacement.lock().is_none()
}

impl Destination for Webhook {
    fn deliver_round(&mut self, follower: &Follower) -> anyhow::Result<bool> {
        let (source, shown) = ((follower.source)(), &follower.metrics.cursor);
        let is_sender = may_send(follower);
        let takes_over = !replace(&mut self.was_sender, is_sender) && is_sender;
        if takes_over || self.synced.1.is_none_or(|at| at.elapsed() >= ROUND) {
            shown.store(self.sync(shown.load(Relaxed))?, Relaxed);
        }
        let (mut cursor, durable) = (shown.load(Relaxed), source.catalog().journal().durable());
        let sent = if cursor < durable && is_sender {
            self.send_events(follower, &source, &mut cursor)
        } else {
            Ok(false)
        };
        shown.store(cursor, Relaxed);
        // Passing over unwanted events costs nothing to repeat, so it is stored less often.
        let is_urgent = !matches!(sent, Ok(false)) || follower.stopping.load(Relaxed);
        if is_urgent && cursor > self.synced.0 {
            self.sync(cursor)?;
        }
        sent.map(|_| cursor < durable && may_send(follower))
    }

    fn timing(&self) -> Timing {
        Timing {
            heartbeat: ROUND,
            first_backoff: Duration::from_millis(500),
            longest_backoff: Duration::from_secs(30),
        }
    }
}
