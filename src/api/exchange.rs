//! One request on its way to its reply.

use serde::Deserialize;

use super::reply::order_json::{OrderWriter, push_json};
use super::reply::outcome::Outcome;
use super::reply::problem::Problem;
use super::{Node, Role};
use crate::auth::{BadToken, Claims};
use crate::cluster::{Destination, Question, View, route};
use crate::guard::Peer;
use crate::http::{Reply, Request};
use crate::metrics::WorkerMetrics;
use crate::sale::RequestContext;

pub const JSON_NO_STORE: &[u8] = b"Content-Type: application/json\r\nCache-Control: no-store\r\n";
const MAX_KEY_BYTES: usize = 255;

/// `Ok` once the reply is written. The handler writes a problem's.
pub type Answer = Result<Outcome, Problem>;

/// What became of a request that this node may not be the one to answer.
pub enum Served {
    Here(Outcome),
    /// Nothing is written.
    Elsewhere,
}

pub type Routed = Result<Served, Problem>;

pub struct Exchange<'a> {
    pub node: &'a Node,
    pub role: &'a Role,
    pub view: View,
    pub request: &'a Request<'a>,
    /// The verdict on a shopper's token, where the route needs one.
    pub claims: &'a Result<Claims, BadToken>,
    pub peer: Peer,
    pub context: RequestContext,
    pub metrics: &'a WorkerMetrics,
    pub orders: &'a mut OrderWriter,
    /// The reply's body, empty at first.
    pub body: &'a mut Vec<u8>,
    pub reply: Reply<'a>,
}

impl<'a> Exchange<'a> {
    #[inline]
    pub fn is_for_elsewhere(&self, question: Question<'_>) -> bool {
        route(self.view, &self.role.catalog, question, self.context.now) == Destination::Elsewhere
    }

    /// Sends the JSON that has been written to `body`.
    pub fn send(&mut self, outcome: Outcome) -> Answer {
        self.reply.send(outcome.status(), &[JSON_NO_STORE], self.body);
        Ok(outcome)
    }

    pub fn send_json(&mut self, value: &impl serde::Serialize) -> Answer {
        push_json(value, self.body);
        self.send(Outcome::Ok)
    }

    /// The request's body, which must be a JSON object.
    pub fn json_body<T: Deserialize<'a>>(&self) -> Result<T, Problem> {
        let body = self.request.body.trim_ascii();
        // Serde would also fill a struct from an array.
        if !body.starts_with(b"{") {
            return Err(Outcome::BadRequest.because("the body must be a JSON object"));
        }
        serde_json::from_slice(body).map_err(|error| Outcome::BadRequest.because(error.to_string()))
    }

    pub fn query<T: Deserialize<'a>>(&self) -> Result<T, Problem> {
        let query = serde_urlencoded::from_str(self.request.query);
        query.map_err(|error| Outcome::BadRequest.because(format!("the query string: {error}")))
    }

    pub fn idempotency_key(&self) -> Result<Option<&'a [u8]>, Problem> {
        match self.request.idempotency_key {
            Some(key) if !(1..=MAX_KEY_BYTES).contains(&key.len()) => {
                Err(Outcome::BadRequest.because("Idempotency-Key must be 1 to 255 bytes"))
            }
            key => Ok(key),
        }
    }
}
