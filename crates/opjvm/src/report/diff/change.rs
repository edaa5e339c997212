//! What became of one method.

use profile::Function;

pub struct Change {
    pub function: Function,
    /// Where it is the innermost frame.
    pub own: Shares,
    /// Where it is anywhere on the stack.
    pub total: Shares,
}

impl Change {
    pub fn is_real(&self) -> bool {
        self.own.is_real || self.total.is_real
    }

    /// The shares that rank it. Where only one of the two has really changed, they are that one.
    pub fn ranking_shares(&self, is_by_total: bool) -> &Shares {
        let (wanted, other) = if is_by_total { (&self.total, &self.own) } else { (&self.own, &self.total) };
        if other.is_real && !wanted.is_real { other } else { wanted }
    }
}

/// In percent of each selection, or for an event of memory in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shares {
    pub before: f64,
    pub after: f64,
    /// Neither noise nor a change in other methods explains the difference.
    pub is_real: bool,
    /// The largest difference that noise would explain.
    pub noise: f64,
}

impl Shares {
    pub fn difference(&self) -> f64 {
        self.after - self.before
    }

    pub fn verdict(&self) -> &'static str {
        match self.is_real {
            true if self.after > self.before => "grew",
            true => "shrank",
            false if self.difference().abs() > self.noise => "indirect",
            false => "noise",
        }
    }
}
