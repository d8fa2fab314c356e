//! What the clients ask, how a node answers them, and the promises as they saw them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::database::Database;
use crate::audit::Auditor;
use crate::cluster::{Destination, Question, View, route};
use crate::event::{Cause, Event, Part, Seq, State};
use crate::id::OrderId;
use crate::sale::tests::Level;
use crate::sale::{Catalog, OrderView, Purchase, Refusal, RequestContext};
use crate::simulation::{Kept, crowd};

const SALE: &str = "drop";
const USERS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

/// One shopper's intent to buy, however often it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    user: usize,
    key: u8,
}

impl Attempt {
    /// Without a key, a purchase is a repeat only while its order lives.
    fn sends_key(self) -> bool {
        !self.user.is_multiple_of(3)
    }
}

fn has_ended(state: State) -> bool {
    use State::{Cancelled, Expired, Lost, RefundDue, Refunded};
    matches!(state, Cancelled | Expired | Lost | RefundDue | Refunded) || state.is_voided()
}

#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// `won` is the order that a reply had shown for this attempt before it was sent again.
    Buy {
        attempt: Attempt,
        won: Option<OrderId>,
    },
    LookUp {
        user: usize,
        won: OrderId,
    },
    Cancel(OrderId),
    Pay(OrderId),
    Void(OrderId),
    Extend(OrderId),
    RefundPart(OrderId),
    Restock {
        key: u32,
    },
}

#[derive(Debug)]
pub enum Answer {
    Orders(Vec<(OrderId, State)>),
    Restocked,
    Refused(Refusal),
    Unavailable,
}

#[derive(Default)]
pub struct Shoppers {
    /// The key that each shopper is trying.
    keys: [u8; USERS.len()],
    won: BTreeMap<Attempt, OrderId>,
    shown: BTreeSet<(String, &'static str)>,
    restocks: BTreeSet<String>,
    /// Orders that a keyless repeat did not find. Each must have ended by the event given here.
    not_found: BTreeMap<String, (Seq, String)>,
}

impl Shoppers {
    pub fn next_request(&self, rng: &mut Rng) -> Request {
        let user = rng.usize(..USERS.len());
        match (rng.u8(..100), rng.choice(&self.won)) {
            (0..14, Some((_, &id))) => Request::Cancel(id),
            (14..17, Some((_, &id))) => Request::Pay(id),
            (17..25, Some((attempt, &won))) => Request::LookUp { user: attempt.user, won },
            (25..35, Some((&attempt, &won))) => Request::Buy { attempt, won: Some(won) },
            (37..39, Some((_, &id))) => Request::Void(id),
            (39..41, Some((_, &id))) => Request::Extend(id),
            (41..44, Some((_, &id))) => Request::RefundPart(id),
            (35..37, _) => Request::Restock { key: rng.u32(..) },
            _ => {
                let attempt = Attempt { user, key: self.keys[user] };
                Request::Buy { attempt, won: self.won.get(&attempt).copied() }
            }
        }
    }

    /// Returns the purchase again if this is the first news that it won.
    pub fn hear(
        &mut self,
        request: Request,
        answer: &Answer,
        database: &Database,
    ) -> Kept<Option<Request>> {
        if let Answer::Orders(orders) = answer {
            self.shown.extend(orders.iter().map(|(id, state)| (id.to_string(), state.name())));
        }
        match (request, answer) {
            (_, Answer::Unavailable) => {}
            (Request::Buy { attempt, won }, _) if !attempt.sends_key() => {
                let got =
                    if let Answer::Orders(orders) = answer { Some(orders[0].0) } else { None };
                if let Some(id) = won.filter(|_| won != got) {
                    let latest = database.frames().next_back().map_or(0, |frame| frame.end.seq);
                    let told = || (latest, format!("{answer:?}"));
                    self.not_found.entry(id.to_string()).or_insert_with(told);
                }
                let news = got.filter(|&id| self.won.insert(attempt, id) != Some(id));
                return Ok(news.map(|id| Request::Buy { attempt, won: Some(id) }));
            }
            (Request::Buy { attempt, .. }, Answer::Orders(orders)) => {
                let (id, state) = orders[0];
                if has_ended(state) {
                    self.keys[attempt.user] = self.keys[attempt.user].max(attempt.key + 1);
                }
                let Some(first) = self.won.insert(attempt, id) else {
                    return Ok(Some(Request::Buy { attempt, won: Some(id) }));
                };
                promise!(first == id, "an acknowledged order is lost: {first} became {id}");
            }
            (Request::Buy { won: Some(id), .. }, _) => {
                return Err(format!("the winner of {id} was told {answer:?}"));
            }
            (
                Request::LookUp { won: id, .. }
                | Request::Cancel(id)
                | Request::Pay(id)
                | Request::Void(id)
                | Request::Extend(id)
                | Request::RefundPart(id),
                _,
            ) => {
                let is_found = match answer {
                    Answer::Orders(orders) => orders.iter().any(|order| order.0 == id),
                    _ => !matches!(answer, Answer::Refused(Refusal::NotFound)),
                };
                promise!(is_found, "an acknowledged order is lost: {request:?} got {answer:?}");
            }
            (Request::Restock { key }, Answer::Restocked) => {
                self.restocks.insert(key.to_string());
            }
            _ => {}
        }
        Ok(None)
    }

    /// All that was shown must be in the journal, and the audit finds any oversell there.
    pub fn check_journal(&mut self, database: &Database) -> Kept {
        self.check_keyless_purchases(database)?;
        let mut auditor = Auditor::default();
        for frame in database.frames() {
            frame.for_each_event(|seq, event| {
                if let Event::Order(change) = event {
                    self.shown.remove(&(change.order.id.to_string(), change.order.state.name()));
                } else if let Event::StockChanged { key, .. } = event {
                    self.restocks.remove(*key);
                }
                auditor.check(seq, event)
            })?;
        }
        promise!(self.shown.is_empty(), "an acknowledged order is lost: {:?}", self.shown);
        promise!(self.restocks.is_empty(), "an acknowledged restock is lost: {:?}", self.restocks);
        Ok(())
    }

    fn check_keyless_purchases(&mut self, database: &Database) -> Kept {
        let mut live = BTreeMap::new();
        for frame in database.frames() {
            frame.for_each_event(|seq, event| {
                let Event::Order(change) = event else { return Ok(()) };
                if change.order.sale != SALE {
                    return Ok(());
                }
                let (id, user) = (change.order.id.to_string(), change.order.user);
                let user = user.parse().expect("shoppers are numbers");
                if has_ended(change.order.state) {
                    live.remove(&id);
                    self.not_found.retain(|other, (by, _)| *other != id || *by < seq);
                } else if !(Attempt { user, key: 0 }).sends_key() {
                    let is_second =
                        change.cause == Cause::Created && live.values().any(|&owner| owner == user);
                    promise!(!is_second, "a keyless repeat made a second order, {id}");
                    live.insert(id, user);
                }
                Ok(())
            })?;
        }
        match self.not_found.first_key_value() {
            Some((id, (_, told))) => Err(format!("the winner of {id} was told {told}")),
            None => Ok(()),
        }
    }
}

/// What the routes do with a request once they have read it. `None` if it is for the leader.
pub fn answer(
    request: Request,
    catalog: &Catalog,
    view: View,
    context: &mut RequestContext,
) -> Option<Answer> {
    let now = context.now;
    let show = |order: &OrderView<'_>| Answer::Orders(vec![(order.record.id, order.record.state)]);
    let outcome = match request {
        Request::Buy { attempt, .. } => {
            let (user, key) = (USERS[attempt.user], [attempt.key]);
            let sku = Some(if attempt.user < 8 { "a" } else { "b" });
            let key = attempt.sends_key().then_some(&key[..]);
            let purchase = Purchase { user, sku, quantity: 1, key };
            let level = Level(crowd::level(attempt.user));
            let question = Question::Purchase { sale: SALE, purchase: &purchase, checks: &level };
            match route(view, catalog, question, now) {
                Destination::Here => catalog.with_sale(SALE, |sale| {
                    sale.purchase(&purchase, &level, context, |_, order| show(order))
                }),
                Destination::Refused(refusal) => Err(refusal),
                Destination::Elsewhere => return None,
            }
        }
        _ if route(view, catalog, Question::Orders, now) == Destination::Elsewhere => return None,
        Request::LookUp { user, .. } => catalog.with_sale(SALE, |sale| {
            let mut orders = Vec::new();
            sale.orders_of(USERS[user], context, |o| orders.push((o.record.id, o.record.state)));
            Ok(Answer::Orders(orders))
        }),
        Request::Cancel(id) => catalog.sale_of(id).and_then(|s| s.cancel(id, None, context, show)),
        Request::Pay(id) => catalog
            .sale_of(id)
            .and_then(|sale| sale.pay(id, "p", Default::default(), context, show)),
        Request::Void(id) => {
            catalog.sale_of(id).and_then(|s| s.void(id, "bot", true, context, show))
        }
        Request::Extend(id) => catalog
            .sale_of(id)
            .and_then(|s| s.extend(id, crowd::ENDS_AT.min(now + 3000), context, show)),
        Request::RefundPart(id) => {
            let part = Part { refund_id: "r", quantity: 1, restock: true };
            catalog.sale_of(id).and_then(|sale| sale.refund_part(id, "p", part, context, show))
        }
        Request::Restock { key } => {
            let restocked = catalog.restock(SALE, "a", 1, &key.to_string(), context);
            restocked.map(|()| Answer::Restocked).map_err(|_| Refusal::Drawing)
        }
    };
    Some(outcome.unwrap_or_else(Answer::Refused))
}
