//! `samples.bin`. `docs/formats.md` describes its bytes. Every release reads all earlier versions.

mod blocks;
mod entries;
#[cfg(test)]
mod tests;
mod version_1;

pub use blocks::ReadError;
pub use entries::Writer;

use super::chunk::Date;
use super::merger::Merger;
use super::tables::Profile;
use std::io::Read;

/// The samples of one event: that with this name, or else the first. An unknown name leaves the profile without any.
pub fn read(input: impl Read, event: Option<&str>) -> Result<Profile, ReadError> {
    let (profile, result) = read_as_far_as_possible(input, event);
    result.map(|()| profile)
}

/// The same for a file that may still be growing, or whose writer was killed. Returns its whole blocks.
pub fn read_unfinished(input: impl Read, event: Option<&str>) -> Result<Profile, ReadError> {
    match read_as_far_as_possible(input, event) {
        (profile, Ok(()) | Err(ReadError::Cut)) => Ok(profile),
        (_, Err(error)) => Err(error),
    }
}

/// As much as can be read of a file with one chunk, as it is before a merger has had it.
pub(crate) fn read_chunk(mut input: impl Read, event: &str) -> (Profile, Result<(), ReadError>) {
    let mut reader = entries::Reader::new(Some(event));
    let result = blocks::read_header(&mut input).and_then(|version| match version {
        3..=entries::VERSION => blocks::read_blocks(input, &mut reader),
        0..3 => Err(ReadError::Foreign),
        newer => Err(ReadError::Newer(newer)),
    });
    (reader.into_chunk(), result)
}

/// The date of such a file.
pub fn read_date(input: impl Read) -> Option<Date> {
    // The header is in the first block.
    read_chunk(input.take(4 * entries::BLOCK_SIZE as u64), "").0.date
}

/// The warning for a recording whose file has no end.
pub fn shortfall(is_in_progress: bool) -> &'static str {
    match is_in_progress {
        true => "the recording is still being made, so its last seconds are missing",
        false => "the recording was cut short, by a kill or a full disk, so its last seconds are missing",
    }
}

fn read_as_far_as_possible(mut input: impl Read, event: Option<&str>) -> (Profile, Result<(), ReadError>) {
    let mut profile = Profile::default();
    let result = blocks::read_header(&mut input).and_then(|version| match version {
        0 => Err(ReadError::Foreign),
        1 => {
            let (mut only, mut merger) = (Profile::default(), Merger::default());
            let result = blocks::read_blocks(input, &mut version_1::Reader::new(&mut only));
            let merged = merger.add(only).and_then(|()| merger.finish());
            profile = merged.map_err(|what| ReadError::Damaged { what, offset: 0 })?;
            result
        }
        2..=entries::VERSION => {
            let mut reader = entries::Reader::new(event);
            let result = blocks::read_blocks(input, &mut reader);
            profile = reader.finish().map_err(|what| ReadError::Damaged { what, offset: 0 })?;
            result
        }
        newer => Err(ReadError::Newer(newer)),
    });
    (profile, result)
}
