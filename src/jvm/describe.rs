//! From a CompiledMethodLoad event to a `Compilation`.

use super::metadata::MethodId;
use super::names::CheckedClasses;
use super::raw_jni::Jni;
use super::tiers::tier_of;
use super::{CompiledMethod, Error, Jvm, NameCache};
use crate::code::{Compilation, Content, Depth, MethodKey, Region, Tier};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

#[derive(Default)]
struct Workspace {
    compilation: Compilation,
    /// Each method's index in the compilation, or `None` if the JVM would not name it.
    indices: FxHashMap<MethodKey, Option<u32>>,
    checked: CheckedClasses,
}

/// Taken and put back by each event, so its buffers are reused. A concurrent event makes its own.
static SPARE_WORKSPACE: Mutex<Option<Workspace>> = Mutex::new(None);

/// Describes the method and gives the result to `deliver`, unless the JVM cannot name it.
pub fn describe(jvm: &Jvm, names: &NameCache, event: &CompiledMethod, depth: Depth, deliver: impl FnOnce(&Region)) {
    let mut workspace = SPARE_WORKSPACE.lock().take().unwrap_or_default();
    match workspace.fill(jvm, names, event, depth) {
        Ok(()) => {
            if Tier::is_wanted() {
                workspace.compilation.tier = tier_of(jvm, event.identity().span);
            }
            let content = Content::Method(&workspace.compilation);
            deliver(&Region { start: event.identity().span.start, code: event.code, content });
        }
        Err(error) => error.report(),
    }
    // Drop the methods now, while their reference counts are still in the CPU's cache.
    workspace.compilation.clear();
    *SPARE_WORKSPACE.lock() = Some(workspace);
}

impl Workspace {
    fn fill(&mut self, jvm: &Jvm, names: &NameCache, event: &CompiledMethod, depth: Depth) -> Result<(), Error> {
        let jni = Jni::of_this_thread(jvm)?;
        let Self { compilation, indices, checked } = self;
        checked.clear();
        let mut look_up = |id: MethodId| names.method(jvm, jni, id, checked);
        compilation.begin(look_up(event.method)?, event.code.len() as u32, depth);
        indices.clear();
        indices.insert(event.method.key(), Some(Compilation::ROOT));
        let mut last = (event.method.key(), Some(Compilation::ROOT));
        for (end, frames) in event.stacks() {
            for (id, bytecode_index) in frames {
                if id.key() != last.0 {
                    let add = || look_up(id).map(|method| compilation.add_method(method)).map_err(Error::report).ok();
                    last = (id.key(), *indices.entry(id.key()).or_insert_with(add));
                }
                if last.1.is_some_and(|index| !compilation.push_frame(index, bytecode_index)) {
                    break;
                }
            }
            compilation.end_stretch(end);
        }
        for (end, bytecode_index) in event.fallback_locations() {
            compilation.push_frame(Compilation::ROOT, bytecode_index);
            compilation.end_stretch(end);
        }
        compilation.finish();
        Ok(())
    }
}
