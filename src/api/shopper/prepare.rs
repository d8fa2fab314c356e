//! The part of a request's work that changes nothing, done for a whole batch before any is answered.

use arrayvec::ArrayVec;

use super::{Route, find_route};
use crate::api::route::Methods;
use crate::auth::{BadToken, Claims, TokenScratch, Verifier};
use crate::clock::Millis;
use crate::http::Request;
use crate::sale::Catalog;

/// About as many cache misses as a core can wait for at once.
pub const BATCH_REQUESTS: usize = 16;

pub struct Prepared<'a> {
    /// `None` unless it is a route of the public listener.
    pub(in crate::api) route: Option<(Route<'a>, Methods)>,
    /// Checked only where the route needs a token.
    pub(in crate::api) claims: Result<Claims, BadToken>,
}

pub type PreparedBatch<'a> = ArrayVec<Prepared<'a>, BATCH_REQUESTS>;

/// Adds one entry to `batch` for each of `requests`.
pub fn route_and_check_tokens<'a>(
    requests: impl Iterator<Item = Option<&'a Request<'a>>>,
    verifier: &Verifier,
    now: Millis,
    scratch: &mut TokenScratch,
    batch: &mut PreparedBatch<'a>,
) {
    let mut tokens = ArrayVec::<_, BATCH_REQUESTS>::new();
    for (index, request) in requests.enumerate() {
        let route = request.and_then(|request| find_route(request.path));
        if route.is_some_and(|(route, _)| route.needs_token()) {
            tokens.extend(request.and_then(|request| request.bearer).map(|token| (index, token)));
        }
        batch.push(Prepared { route, claims: Err(BadToken::Missing) });
    }
    // One hash after another, with nothing between, lets the processor overlap them.
    let signed: ArrayVec<_, BATCH_REQUESTS> =
        tokens.iter().map(|(_, token)| verifier.check_signature(token)).collect();
    for (&(index, _), token) in tokens.iter().zip(signed) {
        batch[index].claims = verifier.read_claims(token, now, scratch);
    }
}

/// Starts loading the part of the order book that each shopper's request will read.
pub fn prefetch(batch: &[Prepared<'_>], catalog: &Catalog) {
    let shoppers = batch.iter().filter_map(|prepared| match (prepared.route, &prepared.claims) {
        (Some((Route::Orders { sale }, _)), Ok(claims)) => Some((sale, claims.shopper().user)),
        _ => None,
    });
    let shoppers: ArrayVec<_, BATCH_REQUESTS> = shoppers.collect();
    for run in shoppers.chunk_by(|one, next| one.0 == next.0).filter(|run| run.len() > 1) {
        let _ = catalog.with_sale(run[0].0, |sale| {
            sale.prefetch(run.iter().map(|&(_, user)| user));
            Ok(())
        });
    }
}
