//! Finds the copy of this library that the process loaded first.
//!
//! A copy at another path has statics of its own, and would write the same files. So every copy carries an ELF
//! note, and later copies hand their calls to the first that has it, whatever the files are called.

use libc::{PT_NOTE, dl_phdr_info};
use libloading::os::unix::{Library, RTLD_LAZY};
use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{ptr, slice};

#[repr(C, align(4))]
struct Note {
    name_size: u32,
    data_size: u32,
    kind: u32,
    name: [u8; 16],
}

pub const NOTE_NAME: [u8; 16] = *b"oprofile-jvmti\0\0";

#[used]
#[unsafe(link_section = ".note.oprofile-jvmti")]
static NOTE: Note = Note { name_size: 15, data_size: 0, kind: 1, name: NOTE_NAME };

/// `None` if this copy is the first.
pub fn earlier_copy() -> Option<Library> {
    let mut path: Option<OsString> = None;
    // SAFETY: `visit` matches the callback's contract, and `path` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), ptr::from_mut(&mut path).cast()) };
    // SAFETY: RTLD_NOLOAD only finds a library that is already initialised.
    unsafe { Library::open(Some(path?), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

unsafe extern "C" fn visit(object: *mut dl_phdr_info, _size: usize, path: *mut c_void) -> c_int {
    // SAFETY: the loader describes a mapped object, whose note segments are readable; `path` is `earlier_copy`'s.
    unsafe {
        let object = &*object;
        let headers = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
        for header in headers.iter().filter(|header| header.p_type == PT_NOTE) {
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as *const u8;
            let notes = slice::from_raw_parts(start, header.p_memsz as usize);
            if notes.as_ptr_range().contains(&ptr::from_ref(&NOTE).cast()) {
                return 1;
            }
            if notes.windows(NOTE_NAME.len()).any(|name| name == NOTE_NAME) {
                *path.cast() = Some(OsStr::from_bytes(CStr::from_ptr(object.dlpi_name).to_bytes()).to_owned());
                return 1;
            }
        }
    }
    0
}
