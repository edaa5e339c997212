//! Libraries and the kernel: finding and keeping their files, their symbols, and their call frame information.

pub mod cfi;
mod contents;
mod debug_file;
pub mod elf;
mod extents;
mod image;
mod jdk_version;
mod kept_files;
pub mod kernel;
pub mod kernel_names;
pub mod libraries;
pub mod library_copies;
mod library_file;
mod machine_code;
mod mounts;
mod observed_mapping;
mod parts;
mod plt;
mod root;
mod symbols;
