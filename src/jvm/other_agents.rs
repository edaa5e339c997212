//! Tells whether the JVM has loaded another agent's library.

use super::vm_structs::library_containing;
use libc::dl_phdr_info;
use libloading::os::unix::Library;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// True also if that cannot be told.
pub(super) fn is_another_agent_loaded() -> bool {
    let mut paths: Vec<PathBuf> = Vec::new();
    // SAFETY: `add_path` matches the callback's contract, and `paths` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add_path), (&raw mut paths).cast()) };
    // The list is in the order of loading, and the JVM loads its agents itself. A preloaded one goes unseen.
    let Some(jvm) = paths.iter().position(|path| is_jvm(path.as_os_str())) else { return true };
    let own = library_containing(add_path as *const c_void);
    paths[jvm..].iter().any(|path| Some(path.as_os_str()) != own && is_agent(path))
}

pub(super) fn is_jvm(library: &OsStr) -> bool {
    Path::new(library).ends_with("libjvm.so")
}

unsafe extern "C" fn add_path(object: *mut dl_phdr_info, _size: usize, paths: *mut c_void) -> c_int {
    // SAFETY: the loader gives each object a name, which may be empty, and `paths` is the list above.
    unsafe {
        let name = CStr::from_ptr((*object).dlpi_name);
        (*paths.cast::<Vec<PathBuf>>()).push(OsStr::from_bytes(name.to_bytes()).into());
    }
    0
}

fn is_agent(path: &Path) -> bool {
    // SAFETY: RTLD_NOLOAD only finds a library that is loaded already, and the symbol is not used.
    unsafe {
        let library = Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        library.ok().is_none_or(|library| library.get::<*const c_void>("Agent_OnLoad").is_ok())
    }
}
