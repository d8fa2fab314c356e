//! The parts of a purchase, one at a time: `cargo bench --features internals --bench micro`.

mod book;
mod fixture;
mod journal;
mod request;
mod stock;

fn main() {
    divan::main();
}
