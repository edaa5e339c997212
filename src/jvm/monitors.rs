//! Reads HotSpot's `ObjectMonitor`s without a safepoint: whose they are, and of which object.
//!
//! A monitor may be freed at any time, so every read goes through the kernel. A signal handler may ask for an owner.

use super::Jvm;
use super::references::References;
use super::vm_structs::{UnknownLayout, read};
use crate::os::own_memory::OwnMemory;
use std::ops::Range;

/// The owner of a monitor that another thread has made for an object while that was locked.
const ANONYMOUS: u64 = 1;
/// The low bits of the header of an object that has a monitor.
const HAS_MONITOR: u64 = 0b10;
const LOCK_STACK_SIZE: u64 = 8;

/// Offsets, but for the address `in_use`.
pub struct Monitors {
    references: References,
    pending_monitor: u64,
    object: u64,
    /// From JDK 17 on, a monitor has a handle of its object.
    has_handle: bool,
    owner: u64,
    /// From JDK 24 on, an owner is the id that its `JavaThread` has here, which is a mounted virtual thread's.
    owner_id: Option<u64>,
    /// The top and the base of the objects that a thread has locked without a monitor.
    lock_stack: Option<[u64; 2]>,
    /// The head of the list of monitors, their link, and their count of waiters.
    in_use: Option<[u64; 3]>,
    klass_name: u64,
    mirrored_klass: u64,
    symbol_length: u64,
    symbol_body: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Nobody,
    /// A `JavaThread`, or a place on its stack.
    Address(u64),
    ThreadId(u64),
    /// Whoever has this object on its lock stack.
    LockerOf(u64),
}

impl Monitors {
    /// Call it in the live phase.
    pub fn new(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let structs = jvm.structs()?;
        let offset = |names: &[&str]| structs.field(names).map(|field| field.location as u64);
        let optional = |name| offset(&[name]).ok();
        let in_lock_stack = |name| Some(optional("JavaThread::_lock_stack")? + optional(name)?);
        let in_use = || {
            let head = optional("ObjectSynchronizer::_in_use_list")? + optional("MonitorList::_head")?;
            Some([head, optional("ObjectMonitor::_next_om")?, optional("ObjectMonitor::_contentions")?])
        };
        Ok(Self {
            references: References::new(structs)?.even_if_stale(),
            pending_monitor: offset(&["JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"])?,
            object: offset(&["ObjectMonitor::_object"])?,
            has_handle: jvm.feature >= 16,
            owner: offset(&["ObjectMonitor::_owner"])?,
            owner_id: optional("JavaThread::_monitor_owner_id"),
            lock_stack: in_lock_stack("LockStack::_top").zip(in_lock_stack("LockStack::_base[0]")).map(Into::into),
            in_use: in_use(),
            klass_name: offset(&["Klass::_name"])?,
            // SAFETY: it is a static int.
            mirrored_klass: unsafe { read::<i32>(structs.location(&["java_lang_Class::_klass_offset"], "int")?) }
                as u64,
            symbol_length: offset(&["Symbol::_length"])?,
            symbol_body: offset(&["Symbol::_body"])?,
        })
    }

    /// The one that a platform thread waits to enter.
    pub fn awaited_by(&self, java_thread: u64, memory: &OwnMemory) -> Option<u64> {
        memory.word(java_thread + self.pending_monitor).filter(|&monitor| monitor != 0)
    }

    fn object(&self, monitor: u64, memory: &OwnMemory) -> Option<u64> {
        let field = monitor.checked_add(self.object)?;
        let slot = if self.has_handle { memory.word(field)? } else { field };
        self.references.in_handle(slot, memory).filter(|&object| object != 0)
    }

    pub fn owner(&self, monitor: u64, memory: &OwnMemory) -> Option<Owner> {
        Some(match memory.word(monitor.checked_add(self.owner)?)? {
            // The others mark one that is being freed.
            0 | 2 | u64::MAX => Owner::Nobody,
            ANONYMOUS => Owner::LockerOf(self.object(monitor, memory)?),
            id if self.owner_id.is_some() => Owner::ThreadId(id),
            address => Owner::Address(address),
        })
    }

    pub fn is_thread(&self, owner: Owner, java_thread: u64, stack: &Range<u64>, memory: &OwnMemory) -> bool {
        match owner {
            Owner::Nobody => false,
            Owner::Address(address) => address == java_thread || stack.contains(&address),
            Owner::ThreadId(id) => self.owner_id.and_then(|offset| memory.word(java_thread + offset)) == Some(id),
            Owner::LockerOf(object) => self.lock_stack.is_some_and(|[top, base]| {
                // The top is an offset in the thread.
                let top = memory.bytes(java_thread + top).map_or(0, u32::from_ne_bytes);
                let mut used = (base..u64::from(top).min(base + 8 * LOCK_STACK_SIZE)).step_by(8);
                used.any(|offset| memory.word(java_thread + offset) == Some(object))
            }),
        }
    }

    /// As `pkg/Cls` or `[I`, and with `.class` after it for a static monitor. `None` unless it is still a monitor.
    pub fn class(&self, monitor: u64, memory: &OwnMemory) -> Option<Vec<u8>> {
        let object = self.object(monitor, memory)?;
        let header = [memory.word(object).filter(|mark| mark & 0b11 == HAS_MONITOR)?, memory.word(object + 8)?];
        let name = |klass: u64| {
            let symbol = memory.word(klass.checked_add(self.klass_name)?)?;
            let length = u16::from_ne_bytes(memory.bytes(symbol.checked_add(self.symbol_length)?)?);
            let mut name = vec![0; length.into()];
            memory.fill(symbol + self.symbol_body, &mut name).map(|()| name)
        };
        let own = name(self.references.class(header))?;
        let mirrored = (own == b"java/lang/Class").then(|| name(memory.word(object + self.mirrored_klass)?)).flatten();
        Some(mirrored.map_or(own, |name| [&name[..], b".class"].concat()))
    }

    /// Whether a virtual thread leaves its carrier to wait for one. Nothing then leads from the thread to the monitor.
    pub fn unmount_their_waiters(&self) -> bool {
        self.owner_id.is_some()
    }

    /// Virtual threads too.
    pub fn waiter_count(&self, monitor: u64, memory: &OwnMemory) -> Option<u64> {
        let [.., count] = self.in_use?;
        i32::from_ne_bytes(memory.bytes(monitor.checked_add(count)?)?).try_into().ok()
    }

    /// The newest first. The list may change meanwhile, so it need not end.
    pub fn all(&self, memory: &OwnMemory) -> impl Iterator<Item = u64> {
        let follow = |address: Option<u64>| memory.word(address?).filter(|&monitor| monitor != 0);
        let first = follow(self.in_use.map(|[head, ..]| head));
        std::iter::successors(first, move |monitor| follow(monitor.checked_add(self.in_use?[1])))
    }
}
