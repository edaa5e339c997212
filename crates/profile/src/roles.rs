//! Tells HotSpot's own threads from the program's: by a thread's name, or by a function that only such a thread runs.
//!
//! Neither is enough alone. Some builds of JDK 8 name no threads, so the kernel calls them all `java`, and OProfile's
//! samples have no stacks.

use crate::tables::Profile;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// One of the JIT compilers.
    Compiler,
    /// It frees compiled code, up to JDK 19.
    Sweeper,
    /// The garbage collector.
    Collector,
}

/// How the names of each role's threads begin. Of a compiler's name the kernel may keep only the first 7 bytes. No
/// start is shorter than it must be, since a program's own thread may be a compiler too.
const THREADS: [(Role, &[&str]); 5] = [
    (Role::Compiler, &["C1 Comp", "C2 Comp", "JVMCI C"]),
    (Role::Sweeper, &["Sweeper thread"]),
    (Role::Collector, &["GC Thread#", "GC task thread#", "G1 ", "ParGC ", "Gang worker#", "CMS ", "Shenandoah "]),
    (Role::Collector, &["ZWorker", "ZDirector", "ZDriver", "ZStat", "ZUn"]),
    (Role::Collector, &["XWorker", "XDirector", "XDriver", "XStat", "XUn"]),
];

/// The whole names of HotSpot's threads that are too long for the kernel, and that JVMTI does not show. Some have a
/// number after the name.
pub const HIDDEN_THREADS: [&str; 8] = [
    "C1 CompilerThread",
    "C2 CompilerThread",
    "JVMCI CompilerThread",
    "G1 Refine Control",
    "G1 Refinement Workers#",
    "Monitor Deflation Thread",
    "StringDedupThread",
    "VM Periodic Task Thread",
];

/// How the names of the JVM's threads without a role begin, in at most the kernel's 15 bytes. The agent's are among them.
const SERVICE_THREADS: [&str; 18] = [
    "opjvm-",
    "ArchiveWorker",
    "Attach Listener",
    "Common-Cleaner",
    "DestroyJavaVM",
    "JFR ",
    "Monitor Deflati",
    "Notification Th",
    "Reference Handl",
    "RuntimeWorker#",
    "Service Thread",
    "Signal Dispatch",
    "StrDedup",
    "StringDedup",
    "Surrogate Locke",
    "VM Periodic Tas",
    "VM Thread",
    "VirtualThread-u",
];
/// What such threads run. The last is the launcher's first thread, which only waits for `main`.
const SERVICE_FUNCTIONS: [&str; 5] = [
    "VMThread::run",
    "WatcherThread::run",
    "ServiceThread::service_thread_entry",
    "java.lang.ref.Finalizer$FinalizerThread.run",
    "JLI_Launch",
];

const COMPILER_FUNCTIONS: [&str; 2] =
    ["CompileBroker::compiler_thread_loop", "CompileBroker::invoke_compiler_on_method"];
/// The classes of the collectors' threads, besides those such as `G1ConcurrentMarkThread`.
const COLLECTOR_CLASSES: [&str; 3] = ["GangWorker", "WorkerThread", "GCTaskThread"];
/// How the names of the collectors' operations go on after `VM_`, besides ZGC's.
const COLLECTOR_OPERATIONS: [&str; 7] = ["G1", "Parallel", "Gen", "Serial", "CGC", "CMS", "Shenandoah"];

impl Role {
    /// By its whole name, or by what the kernel keeps of that.
    pub fn of_thread(name: &str) -> Option<Self> {
        THREADS.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start))).map(|&(role, _)| role)
    }

    /// The role of a thread that has this function on its stack.
    pub fn of_function(name: &str) -> Option<Self> {
        let is_collector = name.strip_suffix("::run").is_some_and(is_collector_class)
            || name.strip_prefix("VM_").is_some_and(is_collector_operation);
        COMPILER_FUNCTIONS.contains(&name).then_some(Self::Compiler).or(is_collector.then_some(Self::Collector))
    }
}

fn is_collector_class(class: &str) -> bool {
    let is_word = class.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let job = class.strip_suffix("Thread").and_then(|rest| rest.split_once("Concurrent"));
    COLLECTOR_CLASSES.contains(&class) || is_word && job.is_some_and(|(_, job)| !job.is_empty())
}

fn is_collector_operation(operation: &str) -> bool {
    COLLECTOR_OPERATIONS.iter().any(|start| operation.starts_with(start))
        || matches!(operation.as_bytes(), [b'X' | b'Z', b'A'..=b'Z', ..])
}

/// Whether each thread is a JIT compiler, by its name or by any of its stacks.
pub fn compiler_threads(profile: &Profile) -> Vec<bool> {
    let is_compiler = |role| role == Some(Role::Compiler);
    let mut threads: Vec<_> = profile.threads.iter().map(|it| is_compiler(Role::of_thread(&it.name))).collect();
    // Stacks are slow to read, and a JVM that names one compiler names them all.
    let named: Vec<_> = profile.threads.iter().zip(&threads).filter(|(_, is)| **is).map(|(it, _)| it.pid).collect();
    let functions: Vec<_> = profile.functions.iter().map(|it| is_compiler(Role::of_function(&it.name))).collect();
    let mut stacks = vec![None; profile.stacks.len()];
    for sample in &profile.samples {
        let thread = sample.thread as usize;
        if !threads[thread] && !named.contains(&profile.threads[thread].pid) {
            let compiles = || profile.frames(sample.stack).any(|frame| functions[frame.function as usize]);
            threads[thread] = *stacks[sample.stack as usize].get_or_insert_with(compiles);
        }
    }
    threads
}

/// Whether each thread is the JVM's or the agent's. One that runs a function that `is_own`, as a finalizer may, is not.
pub fn jvm_threads(profile: &Profile, is_own: &[bool]) -> Vec<bool> {
    let is_named =
        |name: &str| Role::of_thread(name).is_some() || SERVICE_THREADS.iter().any(|it| name.starts_with(it));
    let is_jvms = |name: &str| Role::of_function(name).is_some() || SERVICE_FUNCTIONS.contains(&name);
    let functions: Vec<_> = profile.functions.iter().map(|function| is_jvms(&function.name)).collect();
    // For each thread and stack: whether it is known as the JVM's, and whether it has the program's own code.
    let mut threads: Vec<_> = profile.threads.iter().map(|thread| (is_named(&thread.name), false)).collect();
    let mut stacks = vec![None; profile.stacks.len()];
    for sample in &profile.samples {
        let thread = &mut threads[sample.thread as usize];
        if !thread.1 {
            let frames = || profile.frames(sample.stack);
            let (is_jvms, has_own) = *stacks[sample.stack as usize].get_or_insert_with(|| {
                let has_own = frames().any(|frame| frame.kind.is_java() && is_own[frame.function as usize]);
                (frames().any(|frame| functions[frame.function as usize]), has_own)
            });
            *thread = (thread.0 || is_jvms, has_own);
        }
    }
    threads.into_iter().map(|(is_jvms, has_own)| is_jvms && !has_own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_known_by_the_kernel_s_names_on_jdk_8_and_28_and_by_their_whole_names() {
        let compilers =
            ["C1 CompilerThre", "C2 CompilerThre", "C1 Comp..hread0", "C2 Comp..hread0", "JVMCI CompilerThread1"];
        assert_eq!(compilers.map(Role::of_thread), [Some(Role::Compiler); 5]);
        let collectors = ["ParGC Thread#0", "GC Thread#0", "G1 Refi..kers#0", "G1 Service", "ZWorkerYoung#0"];
        assert_eq!(collectors.map(Role::of_thread), [Some(Role::Collector); 5]);
        assert_eq!(Role::of_thread("Sweeper thread"), Some(Role::Sweeper));
        assert_eq!(["java", "VM Thread", "Compiler", "my C2 Compiler", "Zebra"].map(Role::of_thread), [None; 5]);
    }

    #[test]
    fn only_functions_that_no_other_thread_runs_give_a_role() {
        assert_eq!(Role::of_function("CompileBroker::compiler_thread_loop"), Some(Role::Compiler));
        for name in
            ["GCTaskThread::run", "G1ConcurrentMarkThread::run", "VM_G1CollectFull::doit", "VM_ZOperation::doit"]
        {
            assert_eq!(Role::of_function(name), Some(Role::Collector), "{name}");
        }
        for name in [
            "CompileBroker::compile_method",
            "JavaThread::run",
            "WorkerThread::run_task",
            "ConcurrentThread::run",
            "app::ConcurrentIoThread::run",
            "VM_Zombie::doit",
        ] {
            assert_eq!(Role::of_function(name), None, "{name}");
        }
    }
}
