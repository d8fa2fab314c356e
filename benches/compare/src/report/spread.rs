//! One figure over several rounds.

#[derive(Clone, Copy)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    /// There is always at least one round.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { least: values[0], median, most: values[last] }
    }

    /// `median (least to most)`.
    pub fn show(self, number: fn(f64) -> String) -> String {
        if self.least == self.most {
            return number(self.median);
        }
        format!("{} ({} to {})", number(self.median), number(self.least), number(self.most))
    }
}

pub fn whole(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub fn hundredths(value: f64) -> String {
    format!("{value:.2}")
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
