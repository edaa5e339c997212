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
    let sums = sum_by_key(selection.samples().map(|sample| (sample.thread, sample.amount)));
    let threads = || sums.iter().map(|&(id, _)| &selection.profile.threads[id as usize]);
    let mut groups = BTreeMap::<String, (BTreeSet<_>, Amount)>::new();
    for ((name, thread), &(_, amount)) in
        pool_names(threads().map(|it| &*it.name)).into_iter().zip(threads()).zip(&sums)
    {
        let (ids, sum) = groups.entry(name).or_default();
        ids.insert((thread.pid, thread.tid));
        *sum += amount;
    }
    let mut pools =
        Vec::from_iter(groups.into_iter().map(|(name, (ids, amount))| Pool { name, threads: ids.len(), amount }));
    pools.sort_by_key(|pool| Reverse(pool.amount.weight));
    pools
}

/// For each of these threads' names, that of its pool.
pub fn pool_names<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let texts = |name| Vec::from_iter(pieces(name).into_iter().step_by(2));
    let mut pools = BTreeMap::<Vec<&str>, Vec<&str>>::new();
    for name in names.clone() {
        let common = pools.entry(texts(name)).or_insert_with(|| pieces(name));
        common
            .iter_mut()
            .zip(pieces(name))
            .filter(|(common, own)| *common != own)
            .for_each(|(common, _)| *common = "*");
    }
    names.map(|name| pools[&texts(name)].concat()).collect()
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
