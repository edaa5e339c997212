//! `samples.bin`. `docs/formats.md` describes its bytes. Every release reads all earlier versions.

mod blocks;
#[cfg(test)]
mod tests;
mod version_1;
mod version_2;

pub use blocks::ReadError;
pub use version_2::Writer;

use super::tables::Profile;
use std::io::Read;

pub fn read(mut input: impl Read) -> Result<Profile, ReadError> {
    let mut profile = Profile::default();
    match blocks::read_header(&mut input)? {
        0 => return Err(ReadError::Foreign),
        1 => blocks::read_blocks(input, &mut version_1::Reader::new(&mut profile))?,
        version_2::VERSION => blocks::read_blocks(input, &mut version_2::Reader::new(&mut profile))?,
        newer => return Err(ReadError::Newer(newer)),
    }
    Ok(profile)
}
