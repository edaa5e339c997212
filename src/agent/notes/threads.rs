//! Logs threads.

use super::Topic;
use crate::jvm::Jvm;

pub(super) fn begin(_jvm: &'static Jvm) -> Option<Box<dyn Topic>> {
    None
}
