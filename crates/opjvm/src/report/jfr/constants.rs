//! One profile's threads, methods, classes and stacks as JFR's constants.

use super::bytes::{Bytes, UNKNOWN_INT};
use super::pools::{FrameType, Pools};
use super::types::Type;
use profile::{Frame, FunctionId, INCOMPLETE, Kind, Profile, StackId, ThreadId};
use rustc_hash::FxHashMap;

/// Readers need a descriptor also where there is none.
pub const NO_DESCRIPTOR: &str = "()V";

/// Only what an event uses gets into the pools, so filters hide the rest.
pub struct Constants<'a> {
    profile: &'a Profile,
    pub pools: &'a mut Pools,
    threads: FxHashMap<ThreadId, u64>,
    methods: FxHashMap<FunctionId, u64>,
    classes: FxHashMap<FunctionId, u64>,
    stacks: FxHashMap<(StackId, usize), u64>,
}

impl<'a> Constants<'a> {
    pub fn new(profile: &'a Profile, pools: &'a mut Pools) -> Self {
        let (threads, methods, classes, stacks) = Default::default();
        Self { profile, pools, threads, methods, classes, stacks }
    }

    pub fn thread(&mut self, id: ThreadId) -> u64 {
        let thread = &self.profile.threads[id as usize];
        let add = || self.pools.thread(thread.tid, self.profile.kernel_name(id), &thread.name);
        *self.threads.entry(id).or_insert_with(add)
    }

    /// With all its frames.
    pub fn stack(&mut self, id: StackId) -> u64 {
        self.stack_without(id, 0)
    }

    /// For an event that has a field for the class of its object or lock: the stack of its code, and that class.
    /// Like the JDK's own, the stack begins at its innermost Java frame, which readers take for the event's site.
    pub fn stack_and_class(&mut self, id: StackId) -> [u64; 2] {
        let is_class = |frame: &&Frame| matches!(frame.kind, Kind::Class | Kind::Lock);
        let placeholders = || self.profile.frames(id).take_while(|frame| frame.kind.is_wait() || is_class(frame));
        let (count, class) = (placeholders().count(), placeholders().find(is_class));
        let class = class.map_or(0, |frame| {
            let add = || self.pools.class(&jvm_name(&self.profile.function(frame.function).name));
            *self.classes.entry(frame.function).or_insert_with(add)
        });
        let above_java = self.profile.frames(id).position(|frame| frame.kind.is_java());
        [self.stack_without(id, above_java.unwrap_or(count)), class]
    }

    fn stack_without(&mut self, id: StackId, innermost: usize) -> u64 {
        if let Some(&known) = self.stacks.get(&(id, innermost)) {
            return known;
        }
        let profile = self.profile;
        let frames: Vec<_> = profile.frames(id).skip(innermost).collect();
        let is_truncated = frames.last().is_some_and(|root| profile.function(root.function).name == INCOMPLETE);
        let mut fields = Bytes::of(&[is_truncated.into(), frames.len() as u64]);
        for frame in frames {
            let line = frame.line.map_or(UNKNOWN_INT, |line| profile.lines[line as usize].number.into());
            fields.numbers(&[self.method(frame), line, UNKNOWN_INT, frame_type(frame.kind) as u64]);
        }
        fields.0.shrink_to_fit();
        let number = self.pools.constant(Type::StackTrace, fields);
        self.stacks.insert((id, innermost), number);
        number
    }

    fn method(&mut self, frame: &Frame) -> u64 {
        *self.methods.entry(frame.function).or_insert_with(|| {
            let function = self.profile.function(frame.function);
            let parts = function.name.rsplit_once('.').filter(|_| frame.kind.is_java());
            match (self.profile.java_names.get(&frame.function), parts) {
                (Some(java), _) => self.pools.method(&jvm_name(&java.class), &java.name, &java.descriptor),
                (None, Some((class, name))) => {
                    self.pools.method(&jvm_name(class), name, &descriptor(&function.parameters))
                }
                // A library stands for the class, as in async-profiler's files.
                (None, None) => self.pools.method(&function.library, &function.name, NO_DESCRIPTOR),
            }
        })
    }
}

fn frame_type(kind: Kind) -> FrameType {
    match kind {
        Kind::Interpreter => FrameType::Interpreted,
        Kind::C1 => FrameType::C1,
        Kind::Jvm => FrameType::Jvm,
        Kind::Kernel => FrameType::Kernel,
        _ if kind.is_inlined() => FrameType::Inlined,
        _ if kind.is_java() => FrameType::Compiled,
        _ => FrameType::Native,
    }
}

/// `java/lang/String` for `java.lang.String`, and `[J` for `long[]`.
pub fn jvm_name(class: &str) -> String {
    match class {
        _ if class.ends_with("[]") => signature(class),
        // The lock of a static method. No class can have a keyword for its name.
        _ if class.ends_with(".class") => "java/lang/Class".into(),
        _ => class.replace('.', "/"),
    }
}

/// For an older recording, which has a method's parameters as people read them, and not its result.
fn descriptor(parameters: &str) -> String {
    let names = parameters.trim_matches(['(', ')']).split(", ").filter(|name| !name.is_empty());
    format!("({})V", names.map(signature).collect::<String>())
}

fn signature(name: &str) -> String {
    let element = name.trim_end_matches("[]");
    let primitives = ["byte", "char", "double", "float", "int", "long", "short", "boolean"].into_iter();
    let letter = primitives.zip("BCDFIJSZ".chars()).find(|&(primitive, _)| primitive == element);
    let signature = letter.map_or_else(|| format!("L{};", element.replace('.', "/")), |(_, letter)| letter.into());
    "[".repeat((name.len() - element.len()) / 2) + &signature
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_spelled_as_the_jvm_does() {
        let names = ["a.B$C", "long[]", "a.B[][]", "a.B.class"].map(jvm_name);
        assert_eq!(names, ["a/B$C", "[J", "[[La/B;", "java/lang/Class"]);
        assert_eq!(["()", "(boolean, a.B[])"].map(descriptor), ["()V", "(Z[La/B;)V"]);
    }
}
