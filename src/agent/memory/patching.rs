//! Puts the hooks into the loaded libraries' tables of imports, and takes them out again.
//!
//! All writing is done inside the loader's walk of its objects, whose lock keeps them loaded and lets in one thread.

use super::hooks::{self, Hook};
use crate::os::imports::{Import, LoadedObject, for_each_settled_object, load_count};
use std::ffi::OsStr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

static IS_ON: AtomicBool = AtomicBool::new(false);
/// The loader's count of libraries, as it was when all were last patched.
static PATCHED_AT: AtomicU64 = AtomicU64::new(0);
/// A look has left imports that the loader must bind first.
static HAS_UNBOUND: AtomicBool = AtomicBool::new(false);

pub fn begin() {
    IS_ON.store(true, SeqCst);
    patch_all(&mut |_| ());
}

pub fn end() {
    IS_ON.store(false, SeqCst);
    let restore = |object: &LoadedObject| {
        hooked_imports(object).for_each(|(import, hook)| _ = import.replace(hook.replacement, hook.original));
    };
    while for_each_settled_object(restore).is_none() {}
}

pub fn has_new_libraries() -> bool {
    PATCHED_AT.load(SeqCst) != load_count()
}

pub fn has_unbound_imports() -> bool {
    HAS_UNBOUND.load(SeqCst)
}

/// `missed` learns of each library whose allocator cannot be hooked.
pub fn patch_all(missed: &mut dyn FnMut(&OsStr)) {
    let (mut has_other_allocator, mut has_unbound) = (false, false);
    let searched = for_each_settled_object(|object| has_other_allocator |= is_other_allocator(object));
    let patched = for_each_settled_object(|object| {
        let is_off_limits =
            object.contains(begin as *const () as usize) || object.is_loader() || is_other_allocator(object);
        if IS_ON.load(SeqCst) && !is_off_limits && searched == Some(object.load_count()) {
            has_unbound |= patch(object, has_other_allocator, missed);
        }
    });
    if let Some(count) = patched.filter(|_| patched == searched) {
        HAS_UNBOUND.store(has_unbound, SeqCst);
        PATCHED_AT.store(count, SeqCst);
    }
}

/// Such as jemalloc. Its calls of its own functions would count twice.
fn is_other_allocator(object: &LoadedObject) -> bool {
    object.defines(b"malloc") && !object.defines(b"gnu_get_libc_version") && !object.is_loader()
}

/// Returns whether it has left imports that the loader has yet to bind.
fn patch(object: &LoadedObject, has_other_allocator: bool, missed: &mut dyn FnMut(&OsStr)) -> bool {
    let is_ours = |import: &Import, hook: &Hook| [hook.original, hook.replacement].contains(&import.target());
    // Under RTLD_DEEPBIND a library may get another allocator than the rest, and mixing the two would be fatal. So
    // where there are two, one of its own calls must show which it has.
    let has_our_allocator = !has_other_allocator
        || hooked_imports(object).any(|(import, hook)| hook.name != DLSYM && is_ours(&import, &hook));
    let is_unbound = |import: &Import| import.is_lazy() && object.contains(import.target());
    // With only some of its calls hooked, what it frees would pass for leaks.
    let goes_elsewhere = |(import, hook): (Import, Hook)| {
        [&b"malloc"[..], b"free"].contains(&hook.name)
            && import.is_call()
            && !is_ours(&import, &hook)
            && !is_unbound(&import)
    };
    if hooked_imports(object).any(goes_elsewhere) {
        missed(object.path);
        return false;
    }
    let mut has_unbound = false;
    for (import, hook) in
        hooked_imports(object).filter(|(import, hook)| hook.name != DLSYM || !import.is_defined_here())
    {
        let target = import.target();
        if target != hook.original && !is_unbound(&import) {
            continue;
        }
        if target != hook.original && !has_our_allocator && hook.name != DLSYM {
            has_unbound = true;
        } else if !import.replace(target, hook.replacement) && import.target() == target {
            missed(object.path);
        }
    }
    has_unbound
}

fn hooked_imports<'a>(object: &'a LoadedObject) -> impl Iterator<Item = (Import<'a>, Hook)> {
    let dlsym =
        Hook { name: DLSYM, original: libc::dlsym as *const () as usize, replacement: dlsym as *const () as usize };
    let (allocator, dlsym) = (hooks::allocator_hooks(), [dlsym]);
    object.imports().filter_map(move |import| {
        let hook = *allocator.iter().chain(&dlsym).find(|hook| import.is_called(hook.name))?;
        Some((import, hook))
    })
}

const DLSYM: &[u8] = b"dlsym";

/// Whoever has loaded a library asks `dlsym` for its functions before it calls one, so no poll need be waited for.
/// Returns the address of the real `dlsym`.
extern "C" fn before_dlsym() -> usize {
    // In the child of a fork, the loader's lock may be held for ever.
    if hooks::is_sampled_process() && has_new_libraries() {
        _ = std::panic::catch_unwind(|| {
            patch_all(&mut |_| ());
            hooks::announce_libraries();
        });
    }
    libc::dlsym as *const () as usize
}

/// It goes on by a jump, since what `dlsym` finds depends on the address that it returns to. So does what `dlopen`
/// finds, which is why that has no hook.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
extern "C" fn dlsym() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "sub rsp, 24",
        ".cfi_def_cfa_offset 32",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {before}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_def_cfa_offset 8",
        "jmp rax",
        ".cfi_endproc",
        before = sym before_dlsym,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
extern "C" fn dlsym() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "bti c",
        "stp x29, x30, [sp, -32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "stp x0, x1, [sp, 16]",
        "bl {before}",
        "mov x16, x0",
        "ldp x0, x1, [sp, 16]",
        "ldp x29, x30, [sp], 32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
        before = sym before_dlsym,
    )
}

/// No other processor's imports are read.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
use before_dlsym as dlsym;
