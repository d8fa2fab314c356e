//! Taking one unit: sharded counters against one atomic and one mutex. Thread count 0 is every core.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use divan::Bencher;
use doorbuster::internals::Stock;

const UNITS: u64 = 1 << 50;
const THREADS: [usize; 5] = [1, 2, 4, 8, 0];
/// Long enough that the threads' samples overlap.
const TAKES: u32 = 200_000;

static NEXT_SHARD: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static SHARD: usize = NEXT_SHARD.fetch_add(1, Relaxed);
}

#[divan::bench(threads = THREADS, sample_size = TAKES)]
fn sharded(bencher: Bencher<'_, '_>) {
    let stock = Stock::new(UNITS, 1024);
    bencher.bench(|| stock.take(SHARD.with(|shard| *shard), 1));
}

#[divan::bench(threads = THREADS, sample_size = TAKES)]
fn one_atomic(bencher: Bencher<'_, '_>) {
    let stock = AtomicU64::new(UNITS);
    bencher.bench(|| stock.fetch_update(AcqRel, Acquire, |left| left.checked_sub(1)));
}

#[divan::bench(threads = THREADS, sample_size = TAKES)]
fn one_mutex(bencher: Bencher<'_, '_>) {
    let stock = Mutex::new(UNITS);
    bencher.bench(|| {
        let mut left = stock.lock().expect("no thread panics");
        left.checked_sub(1).map(|fewer| *left = fewer)
    });
}
