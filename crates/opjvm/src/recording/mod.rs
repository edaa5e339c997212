//! A recording: the folder that `record` makes and `report` reads. No file in it names the folder's own path.

mod disk;
mod draft;
mod manifest;
mod new_folders;
mod store;
mod stored;

pub use disk::is_out_of_room;
pub use draft::{Draft, Part};
pub use manifest::NAME as MANIFEST;
pub use store::{Bounds, StoreWriter};
pub use stored::{Recording, State};
