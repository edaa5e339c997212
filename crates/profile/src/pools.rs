//! Groups threads whose names differ only in their numbers.

use crate::model::Amount;
use crate::selection::Selection;
use crate::totals::sum_by_key;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub struct Pool {
    /// It has a `*` for each number that differs, as in `http-8080-exec-*`.
    pub name: String,
    pub threads: usize,
    pub amount: Amount,
}

/// Largest first.
pub fn pools(selection: &Selection) -> Vec<Pool> {
    let mut groups = BTreeMap::<Vec<&str>, (Vec<&str>, BTreeSet<_>, Amount)>::new();
    for (id, amount) in sum_by_key(selection.samples().map(|sample| (sample.thread, sample.amount))) {
        let thread = &selection.profile.threads[id as usize];
        let pieces = pieces(&thread.name);
        let texts = pieces.iter().copied().step_by(2).collect();
        let (common, threads, sum) =
            groups.entry(texts).or_insert_with(|| (pieces.clone(), [].into(), Amount::default()));
        common.iter_mut().zip(pieces).filter(|(common, own)| *common != own).for_each(|(common, _)| *common = "*");
        threads.insert((thread.pid, thread.tid));
        *sum += amount;
    }
    let pools =
        groups.into_values().map(|(name, ids, amount)| Pool { name: name.concat(), threads: ids.len(), amount });
    let mut pools: Vec<_> = pools.collect();
    pools.sort_by_key(|pool| Reverse(pool.amount.weight));
    pools
}

/// Texts and numbers in turn, with a text at each end. In `C2 Compiler` and `G1 Main`, a digit is no number.
fn pieces(name: &str) -> Vec<&str> {
    let (bytes, mut pieces, mut start, mut at) = (name.as_bytes(), Vec::new(), 0, 0);
    while at < bytes.len() {
        let end = at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        if end > at && !matches!(bytes[..at], [b'A'..=b'Z'] | [.., b' ', b'A'..=b'Z']) {
            pieces.extend([&name[start..at], &name[at..end]]);
            start = end;
        }
        at = end + 1;
    }
    pieces.push(&name[start..]);
    pieces
}
