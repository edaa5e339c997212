//! The agent as the tool sees it: its library, its options and its files.

mod cache;
mod files;
pub mod library;
mod options;

pub use files::Family;
pub use options::{Place, check_options, environment};
