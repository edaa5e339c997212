//! The names of the running kernel's functions, from `/proc/kallsyms`.
//!
//! The kernel takes over 50 ms to print those, so the names of its own image are saved until the next boot. The file
//! has only each function's distance from the first, and so no address.

use super::symbols;
use rustix::process::{Resource, getrlimit};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::OnceLock;

/// Makes a folder that only this user can write to. Without one, nothing is saved.
pub static CACHE_FOLDER: OnceLock<fn() -> Option<PathBuf>> = OnceLock::new();

/// The file has the names; then as 32-bit words each function's distance and its name's range, and the number of
/// functions; then the boot's id, and a CRC of all that.
const FILE_NAME: &str = "kernel-names-1";
const ENTRY_SIZE: usize = 12;

/// It has a hundred thousand functions, and even the briefest recording needs it. So no name has an allocation.
#[derive(Default)]
pub struct Table {
    /// By address, each with its part of `names`.
    functions: Vec<(u64, Range<u32>)>,
    names: Vec<u8>,
    /// So much of `names` is of the kernel's own image, which is listed before the modules.
    own_names: usize,
}

impl Table {
    /// Empty if the kernel hides its addresses from this user.
    pub fn read() -> Self {
        kallsyms().map(Self::parse).unwrap_or_default()
    }

    /// The image's functions, if they have been saved since the boot and the kernel shows this user its addresses.
    pub fn saved() -> Option<Self> {
        let mut lines = kallsyms()?.lines().map_while(Result::ok);
        let base =
            lines.find_map(|line| Some(function((line + "\n").as_bytes())?.0)).filter(|&address| address != 0)?;
        Self::decode(fs::read(cache_file()?).ok()?, &boot_id()?, base)
    }

    /// A failure only costs the next run some time.
    pub fn save(&self) -> Option<()> {
        let (bytes, path) = (self.encode(&boot_id()?)?, cache_file()?);
        // Writing past `ulimit -f` would kill this process.
        getrlimit(Resource::Fsize).current.is_none_or(|limit| limit >= bytes.len() as u64).then_some(())?;
        // A reader may meet half a file, which its CRC shows.
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(&bytes)).inspect_err(|_| _ = fs::remove_file(&path)).ok()
    }

    fn parse(mut kallsyms: impl BufRead) -> Self {
        let (mut table, mut line) = (Self::default(), Vec::new());
        while kallsyms.read_until(b'\n', &mut line).is_ok_and(|size| size > 0) {
            match function(&line) {
                Some((0, _)) => return Self::default(),
                Some((address, name)) => {
                    let is_own = table.own_names == table.names.len() && !line.ends_with(b"]\n");
                    table.functions.push((address, table.names.len() as u32..(table.names.len() + name.len()) as u32));
                    table.names.extend(name);
                    table.own_names += if is_own { name.len() } else { 0 };
                }
                None => {}
            }
            line.clear();
        }
        table.functions.sort_by_key(|&(address, _)| address);
        table
    }

    fn encode(&self, boot: &[u8]) -> Option<Vec<u8>> {
        let own = || self.functions.iter().filter(|(_, name)| name.end as usize <= self.own_names);
        // The reader takes the base from the first line.
        let (base, _) = own().next().filter(|(_, name)| name.start == 0)?;
        let mut bytes = self.names[..self.own_names].to_vec();
        for (address, name) in own() {
            bytes
                .extend([(address - base).try_into().ok()?, name.start, name.end].map(u32::to_ne_bytes).as_flattened());
        }
        bytes.extend((own().count() as u32).to_ne_bytes().iter().chain(boot));
        bytes.extend(crc32fast::hash(&bytes).to_ne_bytes());
        Some(bytes)
    }

    fn decode(mut bytes: Vec<u8>, boot: &[u8], base: u64) -> Option<Self> {
        let (rest, _) =
            bytes.split_last_chunk().filter(|&(rest, &crc)| crc32fast::hash(rest) == u32::from_ne_bytes(crc))?;
        let (rest, &count) = rest.strip_suffix(boot)?.split_last_chunk()?;
        let own_names = rest.len().checked_sub(u32::from_ne_bytes(count) as usize * ENTRY_SIZE)?;
        let functions = rest[own_names..].as_chunks().0.as_chunks().0.iter().map(|entry| {
            let [distance, start, end] = entry.map(u32::from_ne_bytes);
            (base.wrapping_add(distance.into()), start..end)
        });
        let functions = functions.collect();
        bytes.truncate(own_names);
        bytes.shrink_to_fit();
        Some(Self { functions, names: bytes, own_names })
    }

    /// False if the kernel has moved since it had this symbol at this address, as at a reboot.
    pub fn suits(&self, sampled_base: &Option<(String, u64)>) -> bool {
        sampled_base.as_ref().is_none_or(|(name, then)| self.address_of(name).is_none_or(|now| now == *then))
    }

    /// Of the kernel's code. OProfile counts from there.
    pub fn start(&self) -> Option<u64> {
        self.address_of("_stext").or_else(|| self.address_of("_text"))
    }

    /// Whether the address lies between its first function and its last.
    pub fn spans(&self, address: u64) -> bool {
        self.has(address) && self.functions.last().is_some_and(|&(last, _)| address < last)
    }

    pub fn has(&self, address: u64) -> bool {
        self.functions.first().is_some_and(|&(first, _)| first <= address)
    }

    pub fn at(&self, address: u64) -> Option<&str> {
        let below = &self.functions[..self.functions.partition_point(|&(start, _)| start <= address)];
        let aliases = below.chunk_by(|one, other| one.0 == other.0).next_back()?;
        aliases.iter().filter_map(|(_, range)| self.name(range)).min_by_key(|name| symbols::obscurity(name))
    }

    fn name(&self, range: &Range<u32>) -> Option<&str> {
        str::from_utf8(self.names.get(range.start as usize..range.end as usize)?).ok()
    }

    fn address_of(&self, name: &str) -> Option<u64> {
        self.functions.iter().find(|(_, range)| self.name(range) == Some(name)).map(|&(address, _)| address)
    }
}

fn kallsyms() -> Option<impl BufRead> {
    File::open("/proc/kallsyms").ok().map(BufReader::new)
}

fn boot_id() -> Option<Vec<u8>> {
    fs::read("/proc/sys/kernel/random/boot_id").ok().filter(|id| !id.is_empty())
}

fn cache_file() -> Option<PathBuf> {
    Some(CACHE_FOLDER.get()?()?.join(FILE_NAME))
}

/// From `ADDRESS KIND NAME`, which a tab and a module may follow.
fn function(line: &[u8]) -> Option<(u64, &[u8])> {
    let (address, [_, b't' | b'T' | b'w' | b'W', _, rest @ ..]) = line.split_at(memchr::memchr(b' ', line)?) else {
        return None;
    };
    Some((u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?, &rest[..memchr::memchr2(b'\t', b'\n', rest)?]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &[u8] =
        b"ffff1000 T _text\nffff1040 t __tick\nffff1040 t tick\nffff1060 d data\nffff2000 t poll\t[virtio]\n";

    #[test]
    fn functions_of_the_kernel_and_its_modules_are_named() {
        let table = Table::parse(KALLSYMS);
        assert_eq!([0xffff1070, 0xffff2001].map(|address| table.at(address)), [Some("tick"), Some("poll")]);
    }

    #[test]
    fn hidden_addresses_and_another_boot_give_no_names() {
        let hidden = Table::parse(&b"00000000 T _text\n00000000 t tick\n"[..]);
        assert_eq!((hidden.at(0xffff1040), hidden.encode(b"boot")), (None, None));
        let suits = |base| Table::parse(KALLSYMS).suits(&Some(("_text".into(), base)));
        assert_eq!([0xffff1000, 0xffff0000].map(suits), [true, false]);
    }

    #[test]
    fn the_saved_names_hold_no_address_and_serve_only_the_image_of_their_boot() {
        let bytes = Table::parse(KALLSYMS).encode(b"boot").unwrap();
        let elsewhere = String::from_utf8_lossy(KALLSYMS).replace("ffff", "abcd");
        assert_eq!(Table::parse(elsewhere.as_bytes()).encode(b"boot").unwrap(), bytes);
        let saved = Table::decode(bytes.clone(), b"boot", 0xffff1000).unwrap();
        assert_eq!([0xffff1001, 0xffff1040].map(|address| saved.at(address)), [Some("_text"), Some("tick")]);
        assert_eq!([0xffff0fff, 0xffff1001, 0xffff2001].map(|address| saved.spans(address)), [false, true, false]);
        assert!(Table::decode(bytes.clone(), b"next", 0xffff1000).is_none());
        assert!(
            (0..bytes.len()).all(|at| Table::decode([&bytes[..at], &bytes[at + 1..]].concat(), b"boot", 1).is_none())
        );
    }
}
