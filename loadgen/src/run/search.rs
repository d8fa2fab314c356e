//! Narrows in on the highest rate that passes: doubles until one fails, then halves the gap.

use super::args::HIGHEST_RATE;

const MOST_STEPS: u32 = 24;
/// The search ends when the lowest failure is within this fraction of the highest pass.
const PRECISION_DIVISOR: u64 = 20;

pub struct Search {
    first_rate: u64,
    highest_pass: u64,
    lowest_failure: Option<u64>,
    steps: u32,
}

impl Search {
    pub fn starting_at(first_rate: u64) -> Self {
        Self { first_rate, highest_pass: 0, lowest_failure: None, steps: 0 }
    }

    pub fn next_rate(&self) -> Option<u64> {
        let pass = self.highest_pass;
        let rate = match self.lowest_failure {
            None => (pass * 2).clamp(self.first_rate, HIGHEST_RATE),
            Some(failure) if failure - pass <= pass / PRECISION_DIVISOR => pass,
            Some(failure) => pass.midpoint(failure),
        };
        (rate > pass && self.steps < MOST_STEPS).then_some(rate)
    }

    pub fn record(&mut self, rate: u64, passed: bool) {
        self.steps += 1;
        if passed {
            self.highest_pass = rate;
        } else {
            self.lowest_failure = Some(rate);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_within_five_percent_below_the_capacity() {
        for capacity in [0, 1, 7, 999, 1000, 73_000, 2_500_000, HIGHEST_RATE] {
            let mut search = Search::starting_at(1000);
            while let Some(rate) = search.next_rate() {
                search.record(rate, rate <= capacity);
            }
            let found = search.highest_pass;
            assert!(found <= capacity && found * 105 >= capacity * 100, "{found} of {capacity}");
        }
    }
}
