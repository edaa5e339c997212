//! The packages that have classes in a folder.

use super::{NESTED_CLASSES, Program, is_identifier, is_top_level_domain};
use crate::attach::files::{handle, read_start};
use rustix::fs::FileType;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use wire::os::process::descriptor_path;

/// For one JVM. The default class path is the working folder, which may be a whole disk.
const MAX_ENTRIES: usize = 50_000;
/// Opening a folder or a class costs as much as listing so many entries.
const COST_OF_OPENING: usize = 20;
/// So that one large folder leaves some for the others.
const MAX_ENTRIES_OF_FOLDER: usize = 2000;
/// A class names itself in its constant pool, which comes first.
const MAX_POOL_SIZE: u64 = 256 << 10;

pub struct Folders<'a> {
    program: &'a Program,
    entries_left: usize,
}

impl<'a> Folders<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, entries_left: MAX_ENTRIES }
    }

    /// Of an entry of the class path. It does not look below a package that it has found.
    pub fn packages(&mut self, root: &Path) -> Vec<String> {
        if root.extension().is_some_and(|extension| extension == "jar") {
            return Vec::new();
        }
        let mut nested = NESTED_CLASSES.iter().map(|path| self.program.resolve(&root.join(path)));
        let root = nested.find(|path| self.program.files.exists(path)).unwrap_or_else(|| self.program.resolve(root));
        let (mut packages, mut queue) = (Vec::new(), VecDeque::from([String::new()]));
        // Each prefix is empty, or ends in a slash.
        while let Some(prefix) = queue.pop_front() {
            let (entries, package) = (self.list(&root.join(&prefix)), prefix.trim_end_matches('/').replace('/', "."));
            let mut classes = entries.iter().filter_map(|(name, _)| name.strip_suffix(".class"));
            let class = classes.find(|name| is_identifier(name));
            if class.is_some_and(|class| self.is_class(&root, &format!("{prefix}{class}"))) {
                let is_enough = !package.is_empty() && !is_top_level_domain(&package);
                packages.push(package);
                if is_enough {
                    continue;
                }
            }
            let folders = entries.iter().filter(|(name, is_folder)| *is_folder && is_identifier(name));
            queue.extend(folders.map(|(name, _)| format!("{prefix}{name}/")));
        }
        packages
    }

    pub fn children(&mut self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.list(&self.program.resolve(folder));
        entries.into_iter().filter(|&(_, is_folder)| is_folder).map(|(name, _)| folder.join(name)).collect()
    }

    /// Whether the file of a name such as `a/b/C` holds that class, and not one of another class path below this one.
    fn is_class(&mut self, root: &Path, name: &str) -> bool {
        self.entries_left = self.entries_left.saturating_sub(COST_OF_OPENING);
        let file = self.program.files.open(&root.join(format!("{name}.class")));
        let constant = [&[1][..], &(name.len() as u16).to_be_bytes(), name.as_bytes()].concat();
        let bytes = file.and_then(|file| read_start(file, MAX_POOL_SIZE));
        bytes.is_ok_and(|bytes| memchr::memmem::find(&bytes, &constant).is_some())
    }

    /// Each name, and whether it is a folder's. A link is none.
    fn list(&mut self, folder: &Path) -> Vec<(String, bool)> {
        let Some(left) = self.entries_left.checked_sub(COST_OF_OPENING) else { return Vec::new() };
        let entries = self.program.files.at(folder, |parent, name| {
            let folder = handle(parent, name, FileType::Directory)?;
            let entries = descriptor_path(&folder).read_dir()?.take(left.min(MAX_ENTRIES_OF_FOLDER)).flatten();
            let described =
                |it: std::fs::DirEntry| Some((it.file_name().into_string().ok()?, it.file_type().ok()?.is_dir()));
            Ok(entries.filter_map(described).collect::<Vec<_>>())
        });
        let entries = entries.unwrap_or_default();
        self.entries_left = left - entries.len();
        entries
    }
}
