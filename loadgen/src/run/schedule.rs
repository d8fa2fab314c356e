//! When each request of an open loop is planned. A formula, so a backlog takes no memory.

const NANOS: u128 = 1_000_000_000;

/// `spike` requests spread over `spike_ns`, then `rate` a second.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub spike: u64,
    pub spike_ns: u64,
    pub rate: u64,
}

impl Schedule {
    /// When request `index` should be sent. With no rate, the schedule ends with its spike.
    pub fn planned_ns(&self, index: u64) -> u64 {
        let (start_ns, scaled, divisor) = match index.checked_sub(self.spike) {
            None => (0, u128::from(index) * u128::from(self.spike_ns), self.spike),
            Some(later) => (self.spike_ns, u128::from(later) * NANOS, self.rate),
        };
        start_ns + scaled.checked_div(divisor.into()).unwrap_or(0) as u64
    }

    /// How many requests are planned before `time_ns`.
    pub fn planned_before(&self, time_ns: u64) -> u64 {
        match time_ns.checked_sub(self.spike_ns) {
            None => {
                (u128::from(time_ns) * u128::from(self.spike)).div_ceil(self.spike_ns.into()) as u64
            }
            Some(later_ns) => {
                self.spike + (u128::from(later_ns) * u128::from(self.rate)).div_ceil(NANOS) as u64
            }
        }
    }
}

/// One thread's part of anything numbered: every `of`th, starting at `index`.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: u64,
    pub of: u64,
}

impl Part {
    /// How many of the first `total` belong to this part.
    pub fn count(self, total: u64) -> u64 {
        total.saturating_sub(self.index).div_ceil(self.of)
    }

    /// The overall number of this part's `nth`.
    pub fn overall(self, nth: u64) -> u64 {
        nth * self.of + self.index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_comes_first_and_the_rate_after_it() {
        let schedule = Schedule { spike: 1000, spike_ns: 500_000_000, rate: 10 };
        assert_eq!(schedule.planned_before(250_000_000), 500);
        assert_eq!(schedule.planned_before(2_500_000_000), 1020);
        assert_eq!(schedule.planned_ns(1010), 1_500_000_000);
    }

    #[test]
    fn a_request_is_due_just_after_its_planned_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let spike = random.u64(0..3) * random.u64(1..100_000);
            let spike_ns = spike.min(1) * random.u64(1..2_000_000_000);
            let schedule = Schedule { spike, spike_ns, rate: random.u64(1..3_000_000) };
            let index = random.u64(0..400_000);
            let planned_ns = schedule.planned_ns(index);
            assert!(schedule.planned_before(planned_ns) <= index, "{schedule:?} {index}");
            assert!(schedule.planned_before(planned_ns + 1) > index, "{schedule:?} {index}");
        }
    }

    #[test]
    fn parts_cover_every_number_once() {
        let parts = (0..7).map(|index| Part { index, of: 7 });
        let mut numbers: Vec<_> =
            parts.flat_map(|part| (0..part.count(100)).map(move |nth| part.overall(nth))).collect();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..100));
    }
}
