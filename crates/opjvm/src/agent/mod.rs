//! The agent as the tool sees it: its library, its options and its files.

mod bfd_arch;
pub mod cache;
mod files;
pub mod library;
mod options;

pub use bfd_arch::{asks_for, with_bfd_arch};
pub use files::Family;
pub use options::{check_options, environment};
