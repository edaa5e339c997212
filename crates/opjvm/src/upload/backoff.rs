//! How long to leave a collector alone after a failure.

use crate::random;
use std::time::Duration;

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(30);

/// It doubles with each failure in a row. A random part of up to a half is taken off, so that a fleet's senders do
/// not all come back at once.
pub fn backoff(earlier_failures: u32) -> Duration {
    let share = random::bytes().map_or(1.0, |[byte]| f64::from(byte) / f64::from(u8::MAX));
    FIRST.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(LONGEST).mul_f64(0.5 + share / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn it_doubles_up_to_its_limit_and_varies() {
        for (failures, seconds) in [(0, 1), (1, 2), (4, 16), (5, 30), (u32::MAX, 30)] {
            let (times, most) = (BTreeSet::from_iter((0..50).map(|_| backoff(failures))), Duration::from_secs(seconds));
            assert!(times.len() > 1 && times.iter().all(|time| (most / 2..=most).contains(time)), "{times:?}");
        }
    }
}
