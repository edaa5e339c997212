//! Aids for the library's unit tests. The other files here are the tool's aids, a test and a benchmark.

#[allow(unsafe_code)]
pub mod counting_allocator;
pub mod seeded;
