//! A recording: the folder that `record` makes and `report` reads. No file in it names the folder's own path.

mod draft;
mod finished;

pub use draft::Draft;
pub use finished::Recording;
