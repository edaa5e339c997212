//! Layouts and heaps that no sound JVM has. Real ones are in TiersIT.

use super::*;

// One array of words stands for the process. These are indices into it.
const HEAP_POINTER: usize = 0;
const NO_FLAGS: usize = 1;
const HEAP: usize = 2;
const MAP_END: usize = HEAP + 3;
const SHIFT: usize = HEAP + 4;
const MAP: usize = 7;
const MEMORY: usize = 8;
const USED: usize = MEMORY + 8;
const SIZE: usize = USED + 1;
const CODE_OFFSET: usize = USED + 2;
const ENTRY: usize = USED + 3;
const LEVEL: usize = USED + 4;
const CODE: usize = MEMORY + 24;
const END: usize = MEMORY + 32;

/// The tier in a heap of four 64-byte segments, of which the last three hold a C2 method, after `corrupt`.
fn tier_after(corrupt: impl FnOnce(&mut [usize], &mut VmStructs)) -> Result<Option<&'static str>, String> {
    let mut words = vec![0_usize; END];
    let base = words.as_mut_ptr() as usize;
    let at = |index: usize| base + 8 * index;
    words[..MEMORY].copy_from_slice(&[at(HEAP), 0, at(MEMORY), at(END), at(MAP), at(MAP) + 4, 6, 0x02_01_00_ff]);
    words[USED..=LEVEL].copy_from_slice(&[1, 184, 120, usize::MAX, 4]);
    let fields = [
        ("CodeCache::_heap", "CodeHeap*", at(HEAP_POINTER)),
        ("CodeHeap::_memory", "VirtualSpace", 0),
        ("CodeHeap::_segmap", "VirtualSpace", 16),
        ("CodeHeap::_log2_segment_size", "int", 32),
        ("VirtualSpace::_low", "char*", 0),
        ("VirtualSpace::_high", "char*", 8),
        ("HeapBlock::Header::_used", "bool", 0),
        ("CodeBlob::_size", "int", 0),
        ("CodeBlob::_code_offset", "int", 8),
        ("nmethod::_entry_bci", "int", 16),
        ("nmethod::_comp_level", "int", 24),
        ("Flag::flags", "Flag*", at(NO_FLAGS)),
        ("Flag::numFlags", "size_t", at(NO_FLAGS)),
        ("Flag::_name", "const char*", 0),
        ("Flag::_addr", "", 8),
    ];
    let sizes = [("nmethod", 32), ("CodeBlob", 16), ("HeapBlock", 8), ("Flag", 16), ("int", 4), ("long", 8)];
    let mut structs = VmStructs::example(&fields, &sizes);
    corrupt(&mut words, &mut structs);
    // SAFETY: the tables describe `words`, which outlives the layout.
    let layout = unsafe { Layout::new(&structs) };
    let tier = layout.and_then(|layout| layout.tier(Span { start: at(CODE) as u64, size: 64 }));
    tier.map(|tier| tier.map(Tier::name)).map_err(|cause| cause.0)
}

#[test]
fn the_level_and_the_entry_make_the_tier() {
    assert_eq!(tier_after(|_, _| ()), Ok(Some("c2")));
    assert_eq!(tier_after(|words, _| words[ENTRY] = 0), Ok(Some("c2-osr")));
    assert_eq!(tier_after(|words, _| words[LEVEL] = 2), Ok(Some("c1")));
    assert_eq!(tier_after(|words, _| words[LEVEL] = 0), Ok(None));
}

#[test]
fn a_heap_that_makes_no_sense_gives_no_tier() {
    for (word, value, cause) in [
        (HEAP_POINTER, 0, "it has no code heap"),
        (HEAP + 1, 0, "a method lies outside the code heaps"),
        (SHIFT, 64, "a code heap has odd segments"),
        (MAP_END, 0, "a segment map is shorter than its heap"),
        (MAP, 0xff_01_00_ff, "a segment map leads to no block"),
        (MAP, 0x04_01_00_ff, "a segment map leads to no block"),
        (MAP, 0, "there is no room for a header before its code"),
        (USED, 0, "a blob does not hold its code"),
        (SIZE, 183, "a blob does not hold its code"),
        (CODE_OFFSET, 112, "a blob does not hold its code"),
        (ENTRY, 0x10000, "an nmethod's entry is no bytecode index"),
        (LEVEL, 5, "an nmethod has the level 5"),
    ] {
        assert_eq!(tier_after(|words, _| words[word] = value), Err(cause.into()));
    }
}

#[test]
fn an_unknown_layout_is_refused() {
    for (name, type_name, location, cause) in [
        ("nmethod::_entry_bci", "short", 16, "nmethod::_entry_bci has the type short"),
        ("nmethod::_entry_bci", "int", 32, "a field lies outside its nmethod"),
        ("nmethod::_comp_level", "long", 24, "nmethod::_comp_level is neither a byte nor an int"),
    ] {
        let tier = tier_after(|_, structs| {
            structs.fields.extend(VmStructs::example(&[(name, type_name, location)], &[]).fields)
        });
        assert_eq!(tier, Err(cause.into()));
    }
    let tier = tier_after(|_, structs| _ = structs.fields.remove(&("CodeHeap", "_segmap")));
    assert_eq!(tier, Err("it has no CodeHeap::_segmap".into()));
}

#[test]
fn a_process_without_hotspot_has_no_tables() {
    assert_eq!(VmStructs::of(std::ptr::null()).err(), Some(UnknownLayout("libjvm.so is not loaded".into())));
}
