//! Logs and a sink for unit tests.
