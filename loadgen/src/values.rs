//! Values that come from outside: the command line, a server or a file.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// A duration such as `500ms` or `1m 30s`.
pub fn duration(text: &str) -> Result<Duration, String> {
    text.parse::<SignedDuration>()
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok())
        .filter(|duration| (Duration::from_micros(1)..=LONGEST).contains(duration))
        .ok_or_else(|| "expected a duration from 1us to 24h, such as 500ms or 10s".to_owned())
}

/// A time within the next day, such as `2030-01-31T09:00:00Z`.
pub fn coming_time(text: &str) -> Result<Timestamp, String> {
    let time: Timestamp =
        text.parse().map_err(|_| "expected a time with an offset, such as 2030-01-31T09:00:00Z")?;
    let now = Timestamp::now();
    match Duration::try_from(time.duration_since(now)) {
        Ok(wait) if wait <= LONGEST => Ok(time),
        Ok(_) => Err(format!("it is more than 24 hours away; this machine's time is {now:.0}")),
        Err(_) => Err(format!("it has passed; this machine's time is {now:.0}")),
    }
}

/// Keeps another program's text from steering the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A share such as `0.3` or `30%`.
pub fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    number
        .parse::<f64>()
        .ok()
        .map(|number| number / whole)
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a share from 0 to 1, such as 0.3 or 30%".to_owned())
}

/// A sale id or a SKU. Both go into requests unescaped.
pub fn name(text: &str) -> Result<String, String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=64).contains(&text.len()) && text.bytes().all(allowed) {
        Ok(text.to_owned())
    } else {
        Err("expected 1 to 64 of A-Z a-z 0-9 . _ -".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_out_of_range_are_refused() {
        assert_eq!(duration("1m 30s"), Ok(Duration::from_secs(90)));
        assert_eq!((share("25%"), share("0.25")), (Ok(0.25), Ok(0.25)));
        assert!(["0s", "-1s", "25h", "10", ""].iter().all(|text| duration(text).is_err()));
        assert!(["30", "-1%", "NaN", "%"].iter().all(|text| share(text).is_err()));
        assert!(["", "a b", "a\r\nb", "a/b"].iter().all(|text| name(text).is_err()));
    }
}
