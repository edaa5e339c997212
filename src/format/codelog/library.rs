//! The note that copies a library whose file is gone.
