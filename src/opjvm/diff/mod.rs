//! Two profiles side by side: which methods' shares have changed, and which of those changes are real.

mod change;
mod comparison;
mod noise;
mod tally;

pub use change::{Change, Shares};
pub use comparison::Comparison;
