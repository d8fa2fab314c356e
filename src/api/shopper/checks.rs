//! What a shopper's request must pass before it reaches the stock.

use crate::api::Settings;
use crate::api::exchange::Exchange;
use crate::api::reply::order_json::push_string;
use crate::api::reply::outcome::Outcome;
use crate::api::reply::problem::{Detail, Problem};
use crate::auth::{Claims, Shopper};
use crate::clock::Millis;
use crate::guard::{LimitedRoute, Throttle, Visit};
use crate::http::Request;
use crate::sale::{Admission, Catalog, Refusal};
use crate::terms::SaleTerms;

impl<'a> Exchange<'a> {
    /// The address's limits, the token, then the shopper's limits.
    /// `sale` is where to find the challenge that a rule may ask for.
    #[inline]
    pub fn identify(
        &mut self,
        route: LimitedRoute,
        sale: Option<&str>,
    ) -> Result<Shopper<'a>, Problem> {
        let (settings, request, now) = (self.settings, self.request, self.context.now);
        let shopper = self.claims.as_ref().map(Claims::shopper).map_err(|&cause| cause);
        let Some(limiter) = &settings.limiter else { return Ok(shopper?) };
        let client = self.node.client_address(settings, self.peer, request);
        let (visit, evictions) =
            (Visit { route, client, shopper: None, now }, &self.metrics.limiter_evictions);
        limiter.admit(visit, || evictions.add_one()).map_err(|t| self.throttled(t, None))?;
        let shopper = shopper?;
        let visit = Visit { shopper: Some(&shopper), ..visit };
        limiter.admit(visit, || evictions.add_one()).map_err(|t| self.throttled(t, sale))?;
        Ok(shopper)
    }

    pub(super) fn throttled(&mut self, throttle: Throttle, sale: Option<&str>) -> Problem {
        let wait = |ms| Outcome::RateLimited.with(Detail::RetryAfterMs(ms));
        match throttle {
            Throttle::Wait { ms } => wait(ms),
            Throttle::Challenge { or_wait_ms } => {
                sale.and_then(|sale| self.challenge(sale)).unwrap_or(wait(or_wait_ms))
            }
        }
    }

    /// `challenge_required` with the sale's URL, if it has one.
    pub fn challenge(&mut self, sale: &str) -> Option<Problem> {
        let rules = self.role.catalog.with_public_sale(sale, |sale| Ok(sale.rules())).ok()?;
        let url = rules.terms.challenge_url.as_ref()?;
        self.body.extend_from_slice(b",\"challenge_url\":");
        push_string(url, self.body);
        Some(Outcome::ChallengeRequired.with(Detail::InBody))
    }
}

/// The checks for a purchase that is not a repeat.
pub struct PurchaseChecks<'a> {
    pub settings: &'a Settings,
    pub catalog: &'a Catalog,
    pub request: &'a Request<'a>,
    pub shopper: Shopper<'a>,
    pub now: Millis,
}

impl Admission for PurchaseChecks<'_> {
    fn screen(&self, terms: &SaleTerms) -> Result<(), Refusal> {
        let Self { request, shopper, now, .. } = *self;
        let is_signed = |header| {
            self.settings.verifier.is_signed(
                terms,
                shopper.user,
                request.path,
                request.body,
                header,
                now,
            )
        };
        if terms.signed && !request.header("doorbuster-signature").is_some_and(is_signed) {
            // Nobody can have a pass yet, so say what is really in the way.
            let early = now < terms.opens_for(shopper.level);
            return Err(if early { Refusal::NotStarted } else { Refusal::BadSignature });
        }
        if terms.challenge.is_some_and(|window| !shopper.challenged_within(window.ms(), now)) {
            return Err(Refusal::ChallengeRequired);
        }
        if shopper.level < terms.min_level || self.catalog.is_blocked(shopper.user) {
            return Err(Refusal::NotEligible);
        }
        Ok(())
    }

    fn level(&self) -> i64 {
        self.shopper.level
    }

    fn check_room(&self) -> Result<(), Refusal> {
        let admitted = self.catalog.journal().admits_purchases(self.now)
            && self.settings.purchase_cap.as_ref().is_none_or(|cap| cap.has_room(self.now));
        if admitted { Ok(()) } else { Err(Refusal::Overloaded) }
    }
}
