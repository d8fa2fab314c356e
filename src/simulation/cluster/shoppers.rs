//! What the clients ask, how a node answers them, and the promises as they saw them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::database::Database;
use crate::audit::Auditor;
use crate::cluster::{Destination, Question, View, route};
use crate::event::{Event, State};
use crate::id::OrderId;
use crate::sale::{Admission, Catalog, OrderView, Purchase, Refusal, RequestContext};
use crate::simulation::Kept;
use crate::terms::SaleTerms;

const SALE: &str = "drop";
const USERS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];

/// One shopper's intent to buy, however often it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    user: usize,
    key: u8,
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
}

impl Shoppers {
    pub fn next_request(&self, rng: &mut Rng) -> Request {
        let user = rng.usize(..USERS.len());
        match (rng.u8(..100), rng.choice(&self.won)) {
            (0..14, Some((_, &id))) => Request::Cancel(id),
            (14..17, Some((_, &id))) => Request::Pay(id),
            (17..25, Some((attempt, &won))) => Request::LookUp { user: attempt.user, won },
            (25..35, Some((&attempt, &won))) => Request::Buy { attempt, won: Some(won) },
            (35..37, _) => Request::Restock { key: rng.u32(..) },
            _ => {
                let attempt = Attempt { user, key: self.keys[user] };
                Request::Buy { attempt, won: self.won.get(&attempt).copied() }
            }
        }
    }

    /// Returns the purchase again if this is the first news that it won.
    pub fn hear(&mut self, request: Request, answer: &Answer) -> Kept<Option<Request>> {
        if let Answer::Orders(orders) = answer {
            self.shown.extend(orders.iter().map(|(id, state)| (id.to_string(), state.name())));
        }
        match (request, answer) {
            (_, Answer::Unavailable) => {}
            (Request::Buy { attempt, .. }, Answer::Orders(orders)) => {
                let (id, state) = orders[0];
                if matches!(state, State::Cancelled | State::Expired | State::Lost) {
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
            (Request::LookUp { won: id, .. } | Request::Cancel(id) | Request::Pay(id), _) => {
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
}

struct AdmitAll;

impl Admission for AdmitAll {
    fn screen(&self, _: &SaleTerms) -> Result<(), Refusal> {
        Ok(())
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Ok(())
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
            let purchase = Purchase { user, sku, quantity: 1, key: Some(&key) };
            let question =
                Question::Purchase { sale: SALE, purchase: &purchase, checks: &AdmitAll };
            match route(view, catalog, question, now) {
                Destination::Here => catalog.with_sale(SALE, |sale| {
                    sale.purchase(&purchase, &AdmitAll, context, |_, order| show(order))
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
        Request::Pay(id) => catalog.sale_of(id).and_then(|sale| sale.pay(id, "p", context, show)),
        Request::Restock { key } => {
            let restocked = catalog.restock(SALE, "a", 1, &key.to_string(), context);
            restocked.map(|()| Answer::Restocked).map_err(|_| Refusal::Drawing)
        }
    };
    Some(outcome.unwrap_or_else(Answer::Refused))
}
