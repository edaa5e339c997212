//! What the agent does with each code event.

use super::{Connection, OUTPUTS};
use crate::code::{Content, MethodKey, Origin, Region, Spelling};
use crate::jvm::{self, CompiledMethod, Jvm};

pub fn method_loaded(connection: &Connection, event: &CompiledMethod) {
    let origin = connection.jvm.method_origin();
    let wanted = OUTPUTS.lock().depth_wanted(event.identity(), origin);
    if let Some(depth) = wanted {
        jvm::describe(&connection.jvm, &connection.names, event, depth, |region| deliver(region, origin));
    }
}

pub fn stub_generated(name: &str, code: &[u8]) {
    deliver(&Region { start: code.as_ptr() as u64, code, content: Content::Stub(name) }, Jvm::stub_origin());
}

pub fn method_unloaded(start: u64, method: MethodKey) {
    let known = OUTPUTS.lock().unload(start, method);
    if known {
        log::debug!("unload {start:#x}");
    }
}

fn deliver(region: &Region, origin: Origin) {
    let taken = OUTPUTS.lock().load(region, origin);
    if taken {
        log::debug!("load {:#x} {} {}", region.start, region.code.len(), Spelling::default().region(region));
    }
}
