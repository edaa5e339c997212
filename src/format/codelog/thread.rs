//! The note that gives a thread its Java name.
