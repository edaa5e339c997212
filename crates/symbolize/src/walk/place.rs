//! Where a frame of a sampled stack is.

use crate::jvm::JvmHistory;
use crate::jvm::classes::MethodId;
use crate::jvm::code_cache::Site;
use crate::native::elf::JVM_LIBRARY;
use crate::native::libraries::{Libraries, LibraryId};
use profile::{Builder, INCOMPLETE, LocationId};

/// Only the places of the final stack become locations.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Generated(Site),
    /// With the index of its bytecode.
    Interpreted(MethodId, Option<u16>),
    Native(LibraryId, u64),
    Placeholder(&'static str),
}

impl Place {
    /// The name of the innermost Java method here.
    pub fn method(self, jvm: &JvmHistory) -> Option<String> {
        match self {
            Self::Generated(site) => jvm.code.innermost_method(site).map(String::from),
            Self::Interpreted(id, _) => jvm.classes.name(id),
            Self::Native(..) | Self::Placeholder(_) => None,
        }
    }

    fn is_java(self, jvm: &JvmHistory) -> bool {
        match self {
            Self::Generated(site) => jvm.code.is_method(site),
            place => matches!(place, Self::Interpreted(..)),
        }
    }

    pub fn location(self, jvm: &JvmHistory, libraries: &mut Libraries, builder: &mut Builder) -> LocationId {
        match self {
            Self::Generated(site) => jvm.code.location(site, builder),
            Self::Interpreted(id, index) => jvm.classes.location(id, index, builder),
            Self::Native(id, address) => libraries.get(id).location(address, builder),
            Self::Placeholder(name) => builder.placeholder(name),
        }
    }
}

/// What a walk has found. It holds no number of a chunk's, so it can be kept for later samples.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Walk {
    /// Innermost first.
    pub places: Vec<Place>,
    /// They reach the thread's root.
    pub is_whole: bool,
}

impl Walk {
    /// Innermost first.
    pub fn push_locations(
        &self,
        jvm: &JvmHistory,
        libraries: &mut Libraries,
        builder: &mut Builder,
        stack: &mut Vec<LocationId>,
    ) {
        stack.extend(self.places.iter().map(|place| place.location(jvm, libraries, builder)));
        stack.extend((!self.is_whole).then(|| builder.placeholder(INCOMPLETE)));
    }

    /// Takes off the frames that have only taken the sample. On the heap, HotSpot's way from the allocating code to the
    /// agent goes too, since it is taken only for the objects that are sampled.
    pub fn trim_to_allocating_code(&mut self, is_on_heap: bool, jvm: &JvmHistory, libraries: &mut Libraries) {
        let Some(&Place::Native(agent, _)) = self.places.first() else { return };
        let trims_jvm = is_on_heap && self.places.iter().any(|place| place.is_java(jvm));
        let is_trimmed = |place: &&Place| match **place {
            Place::Native(library, _) => library == agent || trims_jvm && libraries.get(library).name() == JVM_LIBRARY,
            Place::Generated(_) => trims_jvm && !place.is_java(jvm),
            _ => false,
        };
        let count = self.places.iter().take_while(is_trimmed).count();
        self.places.drain(..count);
        self.is_whole &= !self.places.is_empty();
    }

    /// With `--java`, a running thread's time goes to the second: its innermost Java code, if that has called the first.
    pub fn innermost_and_java_caller(&self, jvm: &JvmHistory) -> [Option<Place>; 2] {
        let java = self.places.iter().position(|place| place.is_java(jvm));
        [self.places.first().copied(), java.filter(|&at| at > 0).map(|at| self.places[at])]
    }
}
