//! The threads for slow work. A worker sends one of them a whole session, and gets it back with one
//! more reply, or part of a reply, in its output. So clients take turns there too.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use super::handle::Mail;
use super::{Session, WorkerHandle};
use crate::api::{Handler, Lane, Node};

/// Anybody can ask for a signature to be checked, and an explanation reads a whole sale. At this
/// niceness, a thread that shares a core with a busy worker gets about a tenth of it.
const NICENESS: i32 = 10;

/// A connection has at most one job under way, so the connection caps bound the queues.
#[derive(Clone)]
pub struct SlowQueues([Sender<Job>; Lane::ALL.len()]);

pub struct SlowWorker {
    pub name: &'static str,
    jobs: Receiver<Job>,
    node: Arc<Node>,
    lane: Lane,
}

pub(super) struct Job {
    pub slot: usize,
    pub session: Box<Session>,
    pub worker: Arc<WorkerHandle>,
}

impl SlowQueues {
    pub fn new(node: &Arc<Node>) -> (Self, Vec<SlowWorker>) {
        let mut workers = Vec::new();
        let senders = Lane::ALL.map(|(lane, name)| {
            let (sender, jobs) = mpsc::channel();
            workers.push(SlowWorker { name, jobs, node: node.clone(), lane });
            sender
        });
        (Self(senders), workers)
    }

    pub(super) fn send(&self, node: &Node, lane: Lane, job: Job) {
        node.backlogs.note_queued(lane);
        let is_sent = self.0[lane as usize].send(job).is_ok();
        assert!(is_sent, "a lane's thread outlives the workers");
    }
}

impl SlowWorker {
    /// Returns once every worker has gone.
    pub fn run(self) {
        // On Linux, niceness belongs to a thread.
        let is_nice = matches!(self.lane, Lane::Tokens | Lane::Explain)
            && rustix::process::nice(NICENESS).is_ok();
        for Job { slot, mut session, worker } in self.jobs {
            self.node.backlogs.note_taken(self.lane);
            // A new one each time, so that an idle thread keeps no dropped catalog alive.
            let mut handler = Handler::for_lane(self.node.clone(), self.lane);
            handler.begin_turn(self.node.clock.now());
            session.do_slow_work(&mut handler);
            let catalog = handler.role().catalog.clone();
            worker.post(Mail::Session { slot, session, catalog });
            // Where cores are few, a thread that sells may be waiting for this one.
            if !is_nice {
                std::thread::yield_now();
            }
        }
    }
}
