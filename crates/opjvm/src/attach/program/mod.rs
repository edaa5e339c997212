//! Finds the packages of the program that a JVM runs, from its command line and its class path.
//!
//! Classes in folders are the program's, and jars are libraries. Where there are only jars, the main class must tell.

mod folders;
mod jar;
mod launcher;

use super::files::{Files, read_start};
use folders::Folders;
use jar::Jar;
use launcher::{Launch, Main};
use profile::own_code::{UNNAMED_PACKAGE, is_in, organisation};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use wire::os::process::Process;

const MAX_TEXT_SIZE: u64 = 4 << 20;
const MAX_PACKAGES: usize = 500;
/// Where an archive that brings its own launcher and libraries has the program's classes, packed or unpacked.
const NESTED_CLASSES: [&str; 2] = ["BOOT-INF/classes/", "WEB-INF/classes/"];
/// Where Maven and Gradle put a project's classes. A build tool may run them in its own JVM.
const BUILT_CLASSES: [&str; 4] =
    ["target/classes", "target/test-classes", "build/classes/java/main", "build/classes/kotlin/main"];

/// What must be taken from a JVM's process while it lives. That reads none of its files.
pub struct Program {
    files: Files,
    working_folder: PathBuf,
    arguments: Vec<String>,
    environment: Vec<String>,
}

pub struct OwnPackages {
    /// None lies below another.
    pub names: Vec<String>,
    /// They go by the main class alone, which may be a build tool's.
    pub is_guess: bool,
}

impl Program {
    /// `None` for a launcher other than `java`, whose arguments mean something else.
    pub fn of(process: &Process) -> Option<Self> {
        let mut arguments = process.words("cmdline").into_iter();
        let paths = [arguments.next()?.into(), process.entry("exe").read_link().unwrap_or_default()];
        paths.iter().find(|path: &&PathBuf| path.ends_with("java"))?;
        let files = Files::of(process, super::process::find(process.pid).ok()?.1).ok()?;
        let (working_folder, environment) = (process.working_folder(), process.words("environ"));
        Some(Self { files, working_folder, arguments: arguments.collect(), environment })
    }

    /// It reads a bounded number of files, but a file system may be slow.
    pub fn own_packages(&self) -> Option<OwnPackages> {
        let Launch { main, class_path, module_path, tomcat_base } =
            Launch::parse(&self.arguments, &self.environment, &|name| self.read_text(name.as_ref()))?;
        let mut folders = Folders::new(self);
        let (mut packages, mut main_class) = (BTreeSet::new(), None);
        let paths = match &main {
            Main::Jar(jar) => vec![jar.clone()],
            _ => class_path,
        };
        for (index, path) in paths.iter().enumerate() {
            // Only the first jar can be the program's own, or one that holds nothing but a long class path.
            match self.open(path).filter(|_| index == 0).and_then(|file| Jar::read(file, path)) {
                Some(jar) => {
                    packages.extend(jar.packages);
                    jar.class_path.iter().for_each(|path| packages.extend(folders.packages(path)));
                    main_class = jar.main_class;
                }
                None => packages.extend(folders.packages(path)),
            }
        }
        for path in &module_path {
            for module in [path.clone()].into_iter().chain(folders.children(path)) {
                if self.open(&module.join("module-info.class")).is_some() {
                    packages.extend(folders.packages(&module));
                }
            }
        }
        for application in tomcat_base.map(|base| folders.children(&base.join("webapps"))).unwrap_or_default() {
            packages.extend(folders.packages(&application.join(NESTED_CLASSES[1])));
        }
        match &main {
            Main::Jar(_) => {}
            Main::Class(class) => main_class.clone_from(class),
            Main::Source(file) => packages.extend([launcher::declared_package(&self.read_text(file))]),
        }
        let main_class = main_class.filter(|class| class.split('.').all(is_identifier));
        let is_guess = packages.is_empty();
        if is_guess {
            if matches!(main, Main::Class(_)) {
                packages.extend(BUILT_CLASSES.iter().flat_map(|path| folders.packages(path.as_ref())));
            }
            let class = main_class?;
            if packages.is_empty() || packages.iter().any(|package| is_in(package, &format!("{class}.main"))) {
                packages.insert(organisation(&class));
            }
        }
        Some(OwnPackages { names: outermost(packages), is_guess })
    }

    /// As the JVM sees it, without `..`, and on this process's own system without links.
    fn resolve(&self, path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        for component in self.files.system_folder(self.working_folder.join(path)).components() {
            match component {
                Component::ParentDir => _ = resolved.pop(),
                name => resolved.push(name),
            }
        }
        resolved
    }

    fn open(&self, path: &Path) -> Option<File> {
        self.files.open(&self.resolve(path)).ok()
    }

    fn read_text(&self, path: &Path) -> String {
        let bytes = self.open(path).and_then(|file| read_start(file, MAX_TEXT_SIZE).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'))
}

/// A class directly in `com` or `org` must not make every library the program's.
fn is_top_level_domain(package: &str) -> bool {
    ["com", "io", "net", "org"].contains(&package)
}

/// With the unnamed package, in which a script's classes are too.
fn outermost(packages: BTreeSet<String>) -> Vec<String> {
    let is_kept = |package: &str| package != UNNAMED_PACKAGE && !is_top_level_domain(package);
    let is_covered = |package: &str| {
        package
            .match_indices('.')
            .map(|(end, _)| &package[..end])
            .any(|outer| is_kept(outer) && packages.contains(outer))
    };
    let named = packages.iter().filter(|package| is_kept(package) && !is_covered(package)).take(MAX_PACKAGES);
    [UNNAMED_PACKAGE.into()].into_iter().chain(named.cloned()).collect()
}
