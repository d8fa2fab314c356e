//! The order book, without HTTP or tokens.

use divan::Bencher;
use doorbuster::SaleTerms;
use doorbuster::internals::{Admission, Bought, Catalog, Purchase, Refusal, RequestContext};

use crate::fixture::{self, NOW, SHOPPERS};

struct Anyone;

impl Admission for Anyone {
    fn screen(&self, _: &SaleTerms) -> Result<(), Refusal> {
        Ok(())
    }

    fn level(&self) -> i64 {
        0
    }

    fn check_room(&self) -> Result<(), Refusal> {
        Ok(())
    }
}

pub fn buy(catalog: &Catalog, user: &str) -> Result<Bought, Refusal> {
    let (purchase, mut context) =
        (Purchase { user, sku: None, quantity: 1, key: None }, RequestContext::new(NOW, 0));
    catalog.with_sale("drop", |sale| {
        sale.purchase(&purchase, &Anyone, &mut context, |bought, _| bought)
    })
}

/// Each shopper in turn from `first` on, after `sold` units have gone to shoppers 0 and up.
fn measure(
    bencher: Bencher<'_, '_>,
    (stock, sold): (u64, u64),
    first: u64,
    expected: Result<Bought, Refusal>,
) {
    let (catalog, mut shoppers) = (fixture::catalog(&fixture::config(stock)), first..);
    for shopper in 0..sold {
        assert_eq!(buy(&catalog, &fixture::user(shopper)), Ok(Bought::New));
    }
    bencher
        .with_inputs(|| shoppers.next().map(fixture::user).unwrap_or_default())
        .bench_local_refs(|user| assert_eq!(buy(&catalog, user), expected));
}

#[divan::bench(sample_size = 1000, sample_count = (SHOPPERS / 1000) as u32)]
fn new_order(bencher: Bencher<'_, '_>) {
    measure(bencher, (SHOPPERS, 0), 0, Ok(Bought::New));
}

#[divan::bench(sample_size = 1000, sample_count = (SHOPPERS / 1000) as u32)]
fn repeat(bencher: Bencher<'_, '_>) {
    measure(bencher, (SHOPPERS, SHOPPERS), 0, Ok(Bought::Repeat));
}

#[divan::bench(sample_size = 1000, sample_count = (SHOPPERS / 1000) as u32)]
fn sold_out(bencher: Bencher<'_, '_>) {
    measure(bencher, (10_000, 10_000), 10_000, Err(Refusal::SoldOut { may_return: true }));
}
