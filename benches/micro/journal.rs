//! Orders into frames, and out again.

use std::sync::mpsc::{self, Sender};

use divan::counter::ItemsCount;
use divan::{Bencher, black_box};
use doorbuster::internals::{Event, Frame, JournalError, JournalId, Position, Store, Writer};

use crate::book::buy;
use crate::fixture::{self, NOW, SHOPPERS};

const BATCH: u64 = 256;
const ID: JournalId = JournalId([0; 16]);

/// A frame that holds a batch of new orders.
fn frame() -> Vec<u8> {
    frames(1).pop().expect("a frame was committed")
}

/// A frame that defines a sale, and then `batches` frames of new orders.
fn frames(batches: u64) -> Vec<Vec<u8>> {
    struct Post(Sender<Vec<u8>>);
    impl Store for Post {
        fn append(&mut self, frame: &Frame<'_>) -> Result<(), JournalError> {
            self.0.send(frame.bytes.into()).expect("the receiver lives");
            Ok(())
        }
    }
    let (catalog, (sender, frames)) =
        (fixture::catalog(&fixture::config(batches * BATCH)), mpsc::channel());
    let mut writer = Writer::new(Box::new(Post(sender)), ID, Position::default());
    let mut commit = || writer.commit(catalog.journal(), NOW).expect("nothing is written");
    commit();
    for first in (0..batches).map(|batch| batch * BATCH) {
        assert!(
            (first..first + BATCH).all(|shopper| buy(&catalog, &fixture::user(shopper)).is_ok())
        );
        assert_eq!(commit(), BATCH);
    }
    frames.try_iter().collect()
}

#[divan::bench]
fn queue_and_seal(bencher: Bencher<'_, '_>) {
    let (bytes, mut events) = (frame(), Vec::new());
    let mut rest = &bytes[Frame::blank().len()..];
    events.extend(std::iter::from_fn(|| Event::decode(&mut rest)));
    let (catalog, mut writer) = (fixture::empty_catalog(), fixture::forgetful_writer());
    bencher.counter(ItemsCount::new(BATCH)).bench_local(|| {
        for event in &events {
            catalog.journal().append(event);
        }
        writer.commit(catalog.journal(), NOW).expect("nothing is written")
    });
}

#[divan::bench]
fn check_and_decode(bencher: Bencher<'_, '_>) {
    let bytes = frame();
    bencher.counter(ItemsCount::new(BATCH)).bench_local(|| {
        let frame = Frame::parse(black_box(&bytes), ID).expect("the frame is whole");
        frame.for_each_event(|_, event| {
            black_box(event);
            Ok(())
        })
    });
}

/// Start-up's work once the frames are in memory.
#[divan::bench(sample_count = 5, sample_size = 1)]
fn replay(bencher: Bencher<'_, '_>) {
    let batches = SHOPPERS / BATCH;
    let frames = frames(batches);
    bencher.counter(ItemsCount::new(batches * BATCH)).bench_local(|| {
        let catalog = fixture::empty_catalog();
        for bytes in &frames {
            let frame = Frame::parse(bytes, ID).expect("the frame is whole");
            catalog.replay_frame(&frame).expect("the journal is sound");
        }
        catalog
    });
}
