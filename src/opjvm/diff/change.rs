//! What became of one method.

use crate::profile::Function;

pub struct Change {
    pub function: Function,
    /// Where it is the innermost frame.
    pub own: Shares,
    /// Where it is anywhere on the stack.
    pub total: Shares,
}

/// In percent of each selection.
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
}
