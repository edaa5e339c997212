//! What the agent does with each class and code event.

use super::notes;
use super::state::{CONNECTION, Connection, OUTPUTS};
use crate::code::{Content, MethodKey, Origin, Region, Spelling};
use crate::format::codelog::frame::Frame;
use crate::jvm::{self, Class, CompiledMethod, Jvm};
use crate::output::Kind;

pub fn class_loaded(connection: &Connection, class: Class) {
    forget_freed_classes(connection);
    connection.names.class_loaded(class).unwrap_or_else(jvm::Error::report);
}

/// Evicts unloaded classes from the name cache. If the JVM posts no unload events, it unloads their code too;
/// any other code is then unloaded only when its addresses are used again.
pub(super) fn forget_freed_classes(connection: &Connection) {
    let methods = connection.names.evict_freed();
    if !methods.is_empty() && !connection.jvm.posts_unloads() {
        let unloaded = OUTPUTS.lock().unload_methods(|method| methods.contains(&method));
        unloaded.iter().for_each(|start| log::debug!("unload {start:#x}"));
    }
}

pub fn method_loaded(connection: &Connection, event: &CompiledMethod) {
    forget_freed_classes(connection);
    let origin = connection.jvm.method_origin();
    let wanted = OUTPUTS.lock().depth_wanted(event.identity(), origin);
    if let Some(depth) = wanted {
        jvm::describe(&connection.jvm, &connection.names, event, depth, |region| deliver(region, origin));
    }
}

/// A replay lists the compilers' scratch buffers as stubs. They never run, are freed without an event, and are
/// larger than all real stubs together.
fn is_compiler_buffer(name: &str) -> bool {
    name.starts_with("Compile::") || name.ends_with(" CodeBuffer")
}

pub fn stub_generated(name: &str, code: &[u8]) {
    if is_compiler_buffer(name) {
        return;
    }
    deliver(&Region { start: code.as_ptr() as u64, code, content: Content::Stub(name) }, Jvm::stub_origin());
}

pub fn method_unloaded(start: u64, method: MethodKey) {
    let known = OUTPUTS.lock().unload(start, method);
    if known {
        log::debug!("unload {start:#x}");
    }
}

fn deliver(region: &Region, origin: Origin) {
    let (is_for_code_log, taken) = {
        let mut outputs = OUTPUTS.lock();
        (outputs.is_wanted_by(Kind::Codelog, region.identity(), origin), outputs.load(region, origin))
    };
    if !taken {
        return;
    }
    if is_for_code_log && let Some((layout, tail)) = CONNECTION.get().and_then(|it| jvm::frame_of(&it.jvm, region)) {
        notes::write(Frame { start: region.start, layout, tail }.encode(&mut Vec::with_capacity(32 + tail.len())));
    }
    log::debug!("load {:#x} {} {}", region.start, region.code.len(), Spelling::default().region(region));
}
