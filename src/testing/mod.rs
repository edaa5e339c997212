//! Aids for the library's unit tests. The files not declared here are Cargo targets of their own.

#[allow(unsafe_code)]
pub mod counting_allocator;
mod examples;
pub mod seeded;
