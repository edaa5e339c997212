//! The code that a process has mapped, for the samplers that do not see it being mapped.

use super::event::{FileVersion, MappedFile, Mapping};
use std::ops::Range;

/// From the text of `/proc/PID/maps`. `mapped` is when they came, if that was during the recording.
pub fn code_mappings(maps: &[u8], mapped: Option<Range<u64>>) -> impl Iterator<Item = Mapping> {
    maps.split(|&byte| byte == b'\n').filter_map(move |line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, permissions, offset, _device, inode) = (text()?, text()?, text()?, text()?, text()?);
        let (hex, (start, end)) = (|text| u64::from_str_radix(text, 16).ok(), range.split_once('-')?);
        let version = FileVersion::Inode { number: inode.parse().ok()?, mapped: mapped.clone() };
        let file = MappedFile::at(fields.next().unwrap_or_default().trim_ascii_start(), version);
        permissions.contains('x').then_some(Mapping {
            start: hex(start)?,
            end: hex(end)?,
            file_offset: hex(offset)?,
            file,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::ffi::OsStrExt;

    #[test]
    fn only_code_is_listed_and_its_path_may_be_any_bytes() {
        let maps = b"10-20 r--p 00 fe:01 42   /a.so\n20-30 r-xp 10 fe:01 42   /my jdk/caf\xe9.so\n\
                     30-40 rwxp 00 00:00 0 \n40-50 r-xp 00 00:00 0    [vdso]\n";
        let found: Vec<_> = code_mappings(maps, None).collect();
        let found: Vec<_> = (found.iter())
            .map(|it| (it.start, it.file_offset, it.file.as_ref().map(|file| file.path.as_os_str().as_bytes())))
            .collect();
        assert_eq!(
            found,
            [(0x20, 0x10, Some(&b"/my jdk/caf\xe9.so"[..])), (0x30, 0, None), (0x40, 0, Some(b"[vdso]"))]
        );
    }
}
