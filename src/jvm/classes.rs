//! Lists a class's methods from HotSpot's own structures. JVMTI's GetClassMethods would leak an id for each, and
//! does not give the addresses that interpreted frames hold.

use super::class_layout::{ClassLayout, Held};
use super::klass::KlassField;
use super::metadata::Class;
use super::raw_jni::Jni;
use super::vm_structs::UnknownLayout;
use super::{Error, Jvm};
use crate::os::own_memory::OwnMemory;
use parking_lot::RwLock;
use wire::code::ClassVersion;
use wire::code::text::{class_of_signature, source_path};

/// Stands for a class whose address could not be read.
const ANY_CLASS: usize = 0;

pub struct ClassReader {
    klass: KlassField,
    layout: ClassLayout,
    /// The addresses of the classes that are being redefined. It is held to read methods, and never across a call into
    /// the JVM.
    paused: RwLock<Vec<usize>>,
}

/// A redefinition frees the methods that it replaces, so while this lasts, those of its classes are not read.
pub struct Pause<'a> {
    reader: &'a ClassReader,
    klasses: Vec<usize>,
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut paused = self.reader.paused.write();
        for klass in self.klasses.iter().rev() {
            paused.iter().rposition(|other| other == klass).map(|index| paused.swap_remove(index));
        }
    }
}

impl ClassReader {
    /// Call it in the live phase, on a thread of the JVM's.
    pub fn new(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let structs = jvm.structs()?;
        let layout = ClassLayout::new(structs, jvm.feature)?;
        Ok(Self { klass: KlassField::new(jvm, structs)?, layout, paused: RwLock::default() })
    }

    /// It waits for those who are reading.
    pub fn pause(&self, classes: &[Class]) -> Pause<'_> {
        let klasses: Vec<_> = classes.iter().map(|&class| self.klass.read(class).unwrap_or(ANY_CLASS)).collect();
        self.paused.write().extend(&klasses);
        Pause { reader: self, klasses }
    }

    /// Gives `take` the class as it is now. That must not call into the JVM. Returns false if the class cannot be read
    /// just now, or if `take` does.
    ///
    /// A class from before the log, whose `since` is 0, may have earlier versions whose methods still run. They come first.
    pub fn describe(
        &self,
        class: Class,
        since: u64,
        mut take: impl FnMut(&ClassVersion) -> bool,
    ) -> Result<bool, Error> {
        let Some(klass) = self.klass.read(class) else { return Ok(false) };
        let signature = class.signature()?;
        let signature = signature.read();
        let name = class_of_signature(&signature);
        let source = &class.source_file()?.and_then(|file| source_path(name, &file.read())).unwrap_or_default();
        let source_map = &class.source_map(source).unwrap_or_default()[..];
        let redefinitions = || class.redefinitions(Jni::of_this_thread(class.jvm()).ok()?);
        let has_earlier = since == 0 && redefinitions().is_some_and(|count| count > 0);
        let paused = self.paused.read();
        if paused.contains(&klass) || paused.contains(&ANY_CLASS) {
            return Ok(false);
        }
        // SAFETY: the reference keeps the class loaded, and no redefinition of it can begin under the lock.
        let held = &unsafe { Held::new() };
        let has_earlier = has_earlier && !self.layout.possible_links(klass, held).is_empty();
        let memory = has_earlier.then(OwnMemory::open).and_then(Result::ok);
        let mut earlier = memory.iter().flat_map(|memory| self.layout.earlier_versions(klass, memory));
        let has_taken_earlier = earlier.all(|version| {
            let own = version.source_file.and_then(|file| source_path(name, &file));
            let own = own.as_ref().unwrap_or(source);
            let source_map = if own == source { source_map } else { &[] };
            take(&ClassVersion { since, name, source: own, source_map, methods: version.methods })
        });
        let methods = self.layout.methods(klass, None, held).unwrap_or_default();
        Ok(has_taken_earlier && take(&ClassVersion { since, name, source, source_map, methods }))
    }
}
