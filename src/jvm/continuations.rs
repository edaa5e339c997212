//! Copies the frames that a running virtual thread has left in the heap.
//!
//! A park moves all its frames into `StackChunk`s, and it gets back only a few at a time. The way to the rest is from
//! the carrier's `JavaThread` to its `Thread`, then through the fields `cont`, `tail` and `parent`.

use super::env::jvmti;
use super::klass::KlassField;
use super::metadata::{Buffer, Class};
use super::objects::this_thread;
use super::raw_jni::{Global, Jni, call_jni};
use super::references::References;
use super::thread_key::ThreadKey;
use super::vm_structs::{UnknownLayout, read, require};
use super::{Error, Jvm};
use crate::os::own_memory::OwnMemory;
use jni::sys::{jobject, jvalue};
use std::ffi::CStr;
use wire::format::samples::WORDS_BELOW_FRAMES;

const FIRST_JDK: u32 = 21;
const WORD: u64 = 8;
/// Enough for a chunk's header and fields.
const MAX_CHUNK_HEAD: usize = 128;
/// It ends a walk through objects that have changed meanwhile. A real thread has a few.
const MAX_CHUNKS: usize = 1024;

pub struct Continuations {
    references: References,
    pub threads: ThreadKey,
    // The offsets of `JavaThread::_threadObj`, `Thread.cont` and `Continuation.tail`.
    thread_object: u64,
    cont: u64,
    tail: u64,
    chunk: ChunkLayout,
    /// The address of `VirtualThread`'s state, and its value once the class is initialised.
    init_state: (usize, u8),
    thread_class: Global,
    continuation_class: Global,
    chunk_class: Global,
}

/// Of a `StackChunk`. The values of its `sp` and `bottom` count words from `frames`.
struct ChunkLayout {
    klass: u64,
    parent: u64,
    sp: usize,
    bottom: Bottom,
    frames: u64,
}

enum Bottom {
    Field(usize),
    /// Early releases of JDK 21 have only the two numbers whose difference it is.
    Difference {
        size: usize,
        argsize: usize,
    },
}

impl Continuations {
    /// `None` on a JDK without virtual threads. Call it in the live phase, on a thread of the JVM's.
    pub fn new(jvm: &Jvm) -> Result<Option<Self>, UnknownLayout> {
        if jvm.feature < FIRST_JDK {
            return Ok(None);
        }
        let structs = jvm.structs()?;
        let jni = this_thread(jvm)?;
        let klass_field = KlassField::new(jvm, structs)?;
        let [thread, continuation, chunk] =
            [c"java.lang.Thread", c"jdk.internal.vm.Continuation", c"jdk.internal.vm.StackChunk"]
                .map(|name| uninitialised_class(jni, name));
        let (thread, continuation, chunk) = (thread?, continuation?, chunk?);
        let offset = |class: &Global, name| field_offset(jni, klass_field.the_unsafe(), class, name);
        let in_chunk = |name| offset(&chunk, name).map(|offset| offset as usize);
        // SAFETY: the reference is global.
        let klass_of = |class: &Global| klass_field.read(unsafe { Class::from_raw(jvm, class.raw()) });
        let klasses = klass_of(&chunk).zip(klass_of(&uninitialised_class(jni, c"java.lang.VirtualThread")?));
        let (klass, virtual_thread) = klasses.ok_or_else(|| UnknownLayout("its classes cannot be read".into()))?;
        // SAFETY: it is a field of a class that is never unloaded. An instance's size is in all but its lowest bits.
        let frames = unsafe { read::<i32>(klass + structs.location(&["Klass::_layout_helper"], "jint")?) } as u64 & !7;
        require(frames <= MAX_CHUNK_HEAD as u64, "StackChunk has too many fields")?;
        let layout = ChunkLayout {
            klass: klass as u64,
            parent: offset(&chunk, c"parent")?,
            sp: in_chunk(c"sp")?,
            bottom: match in_chunk(c"bottom") {
                Ok(bottom) => Bottom::Field(bottom),
                Err(_) => Bottom::Difference { size: in_chunk(c"size")?, argsize: in_chunk(c"argsize")? },
            },
            frames,
        };
        Ok(Some(Self {
            references: References::new(structs)?,
            threads: ThreadKey::of(jvm)?,
            thread_object: structs.location(&["JavaThread::_threadObj"], "OopHandle")? as u64,
            cont: offset(&thread, c"cont")?,
            tail: offset(&continuation, c"tail")?,
            chunk: layout,
            init_state: (
                virtual_thread + structs.field(&["InstanceKlass::_init_state"])?.location,
                structs.constant("InstanceKlass::fully_initialized")? as u8,
            ),
            thread_class: thread,
            continuation_class: continuation,
            chunk_class: chunk,
        }))
    }

    /// Whether the program has made a virtual thread. Any thread may ask.
    pub fn are_in_use(&self) -> bool {
        let (state, initialised) = self.init_state;
        // SAFETY: it is a field of a class that is never unloaded.
        unsafe { read::<u8>(state) == initialised }
    }

    /// Fills the start of `copy` with a record's heap frames, and returns their size. It allocates nothing.
    ///
    /// The copy is true only if the thread has not run meanwhile, and the collector has not paused.
    pub fn copy_frames(&self, java_thread: u64, memory: &OwnMemory, copy: &mut [u8]) -> Option<usize> {
        let field =
            |object: u64, offset| self.references.in_field(Some(object).filter(|&it| it != 0)? + offset, memory);
        let thread = self.references.in_handle(memory.word(java_thread + self.thread_object)?, memory)?;
        let parent = |chunk: &Option<u64>| chunk.map(|chunk| field(chunk, self.chunk.parent));
        let chunks = std::iter::successors(Some(field(field(thread, self.cont)?, self.tail)), parent);
        self.copy_chunks(chunks.take_while(|&chunk| chunk != Some(0)), memory, copy)
    }

    /// The same for the chunks at these addresses, innermost first. It fails at one that is not known.
    pub(super) fn copy_chunks(
        &self,
        mut chunks: impl Iterator<Item = Option<u64>>,
        memory: &OwnMemory,
        copy: &mut [u8],
    ) -> Option<usize> {
        let mut size = 0;
        for chunk in chunks.by_ref().take(MAX_CHUNKS) {
            size += self.copy_chunk(chunk?, memory, copy.get_mut(size..)?)?;
        }
        chunks.next().is_none().then_some(size)
    }

    fn copy_chunk(&self, chunk: u64, memory: &OwnMemory, copy: &mut [u8]) -> Option<usize> {
        let (layout, mut head) = (&self.chunk, [0; MAX_CHUNK_HEAD]);
        let head = &mut head[..layout.frames as usize];
        memory.fill(chunk, head)?;
        let words = head.as_chunks().0.first_chunk()?.map(u64::from_ne_bytes);
        let int = |offset| u64::try_from(i32::from_ne_bytes(*head.get(offset..)?.first_chunk()?)).ok();
        let sp = int(layout.sp).filter(|_| self.references.class(words) == layout.klass)?;
        let bottom = match layout.bottom {
            Bottom::Field(bottom) => int(bottom)?,
            Bottom::Difference { size, argsize } => int(size)?.checked_sub(int(argsize)?)?,
        };
        if sp >= bottom {
            return Some(0);
        }
        let first = sp.checked_sub(WORDS_BELOW_FRAMES)?;
        let (count, rest) = copy.split_first_chunk_mut()?;
        *count = (bottom - first).to_ne_bytes();
        let frames = rest.get_mut(..((bottom - first) * WORD) as usize)?;
        memory.fill(chunk + layout.frames + first * WORD, frames)?;
        Some(count.len() + frames.len())
    }

    /// Whether [`Self::refresh_references`] is needed after the collector's pauses.
    pub fn references_go_stale(&self) -> bool {
        self.references.go_stale()
    }

    /// Has the JVM load each reference on the way to the frames, which makes ZGC bring it up to date. Call it on a thread
    /// of the JVM's, in a frame of local references, once virtual threads are in use.
    pub fn refresh_references(&self, jvm: &Jvm) -> Result<(), Error> {
        let (jni, mut count, mut threads) = (Jni::of_this_thread(jvm)?, 0, Buffer::<jobject>::new(jvm));
        let (continuation, chunk) = (c"Ljdk/internal/vm/Continuation;", c"Ljdk/internal/vm/StackChunk;");
        let fields = [
            (&self.thread_class, c"cont", continuation),
            (&self.continuation_class, c"tail", chunk),
            (&self.chunk_class, c"parent", chunk),
        ];
        // SAFETY: each field is read only of an object of its class that is not null. The buffer takes `count` references.
        unsafe {
            let [Ok(cont), Ok(tail), Ok(parent)] = fields.map(|(class, name, signature)| {
                jni.check_look_up(call_jni!(jni, GetFieldID, class.raw(), name.as_ptr(), signature.as_ptr()), name)
            }) else {
                return Ok(());
            };
            jvmti!(jvm, GetAllThreads, &raw mut count, &raw mut threads.start)?;
            for mut object in jni.local_references(threads.start, count).iter().copied() {
                for field in [cont, tail].into_iter().chain(std::iter::repeat_n(parent, MAX_CHUNKS)) {
                    let next = call_jni!(jni, GetObjectField, object, field);
                    call_jni!(jni, DeleteLocalRef, std::mem::replace(&mut object, next));
                    if object.is_null() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

/// FindClass would run the class's initialiser, in a program that may never need it.
fn uninitialised_class(jni: Jni, name: &CStr) -> Result<Global, UnknownLayout> {
    let (class, signature) =
        (jni.find_class(c"java/lang/Class")?, c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    // SAFETY: the arguments are those of the method, and each call's result is checked before it is used.
    unsafe {
        let method = call_jni!(jni, GetStaticMethodID, class.raw(), c"forName".as_ptr(), signature.as_ptr());
        let method = jni.check_look_up(method, c"Class.forName")?;
        let text = jni.promote(call_jni!(jni, NewStringUTF, name.as_ptr()), name)?;
        let arguments = [jvalue { l: text.raw() }, jvalue { z: false }, jvalue { l: std::ptr::null_mut() }];
        jni.promote(call_jni!(jni, CallStaticObjectMethodA, class.raw(), method, arguments.as_ptr()), name)
    }
}

fn field_offset(jni: Jni, the_unsafe: &Global, class: &Global, name: &CStr) -> Result<u64, UnknownLayout> {
    let (owner, signature) = (jni.find_class(c"jdk/internal/misc/Unsafe")?, c"(Ljava/lang/Class;Ljava/lang/String;)J");
    // SAFETY: the arguments are those of the method, and each call's result is checked before it is used.
    let offset = unsafe {
        let method = call_jni!(jni, GetMethodID, owner.raw(), c"objectFieldOffset".as_ptr(), signature.as_ptr());
        let method = jni.check_look_up(method, c"Unsafe.objectFieldOffset")?;
        let text = jni.promote(call_jni!(jni, NewStringUTF, name.as_ptr()), name)?;
        let arguments = [jvalue { l: class.raw() }, jvalue { l: text.raw() }];
        let offset = call_jni!(jni, CallLongMethodA, the_unsafe.raw(), method, arguments.as_ptr());
        let has_failed = call_jni!(jni, ExceptionCheck);
        call_jni!(jni, ExceptionClear);
        if has_failed { 0 } else { offset }
    };
    require(offset > 0, &format!("it has no field {}", name.to_string_lossy())).map(|()| offset as u64)
}
