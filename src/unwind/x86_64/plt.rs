//! The entries of a library's procedure linkage table, through which it calls other libraries.

const EM_X86_64: u16 = 62;
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const BND: &[u8] = &[0xf2];
/// Entries have 8 or 16 bytes, and are aligned.
const ALIGNMENT: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub start: u64,
    pub size: u64,
    /// The address of the word that it jumps through.
    pub slot: u64,
    /// Up to here, nothing but the return address is on the stack.
    pub jump_end: u64,
}

/// Whatever looks like an entry in `code`, which lies at `address`. The caller knows which slots are real.
pub fn entries(machine: u16, code: &[u8], address: u64) -> impl Iterator<Item = Entry> {
    let mut offset = if machine == EM_X86_64 { address.wrapping_neg() as usize % ALIGNMENT } else { code.len() };
    std::iter::from_fn(move || {
        loop {
            let found = entry(code.get(offset..)?, address.wrapping_add(offset as u64));
            offset += found.as_ref().map_or(ALIGNMENT, |entry| entry.size as usize);
            if found.is_some() {
                return found;
            }
        }
    })
}

fn entry(code: &[u8], start: u64) -> Option<Entry> {
    let rest = code.strip_prefix(ENDBR64).unwrap_or(code);
    // mold loads the entry's number first: `mov r11d, N`.
    let rest = if let [0x41, 0xbb, _, _, _, _, rest @ ..] = rest { rest } else { rest };
    // `jmp [rip + N]`
    let &[0xff, 0x25, a, b, c, d, ref rest @ ..] = rest.strip_prefix(BND).unwrap_or(rest) else { return None };
    let length = code.len() - rest.len();
    // A short entry is filled up with a nop. A long one goes on to push its number, for the first call.
    let size = if length <= ALIGNMENT && matches!(rest, [0x66, 0x90, ..] | [0x90, ..]) { 8 } else { 16 };
    let jump_end = start.wrapping_add(length as u64);
    Some(Entry { start, size, slot: jump_end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()), jump_end })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_linker_s_entries_give_their_slots() {
        let jump = [0xff, 0x25, 0, 1, 0, 0];
        #[rustfmt::skip]
        let code = [
            // The first entry of a lazy table, which calls the loader.
            &[0xff, 0x35, 0, 0, 0, 0][..], &jump, &[0x0f, 0x1f, 0x40, 0],
            &jump, &[0x68, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0],
            &jump, &[0x66, 0x90],
            BND, &jump, &[0x90],
            ENDBR64, BND, &jump, &[0x0f, 0x1f, 0x44, 0, 0],
            ENDBR64, &[0x41, 0xbb, 0, 0, 0, 0], &jump,
        ];
        let code = code.concat();
        let found: Vec<_> = entries(EM_X86_64, &code, 0).map(|entry| (entry.start, entry.size, entry.slot)).collect();
        assert_eq!(found, [(16, 16, 0x116), (32, 8, 0x126), (40, 8, 0x12f), (48, 16, 0x13b), (64, 16, 0x150)]);
        assert_eq!(entries(183, &code, 0).count(), 0);
    }
}
