//! A real JVM's jitdump, read by `linux-perf-data`, which is samply's parser.

use linux_perf_data::jitdump::{JitDumpReader, JitDumpRecord};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

fn jdk_tool(name: &str) -> Command {
    Command::new(std::env::var_os("JAVA_HOME").map_or(name.into(), |home| Path::new(&home).join("bin").join(name)))
}

/// The JVM's process id and its jitdump.
fn dump_of_calls(folder: &Path) -> (u32, PathBuf) {
    let sources = ["Calls", "Relay"].map(|name| format!("java-tests/workloads/demo/{name}.java"));
    let mut javac = jdk_tool("javac");
    javac.args(["-sourcepath", "java-tests/workloads", "-d"]).arg(folder).args(sources);
    let compiled = javac.arg("java-tests/workloads/probe/Invoke.java").status().unwrap_or_else(|cause| {
        let program = javac.get_program().display();
        panic!("cannot run {program} ({cause}): install a JDK, and set JAVA_HOME to it or put its javac on PATH")
    });
    assert!(compiled.success());

    // Cargo builds the library beside this test.
    let agent = std::env::current_exe().unwrap().with_file_name("liboprofile_jvmti.so");
    let mut jvm = jdk_tool("java")
        .arg(format!("-agentpath:{}=output=jitdump", agent.display()))
        .args(["-Xbatch", "probe.Invoke", "demo.Calls", "run", "20000", "1"])
        .envs([("CLASSPATH", folder), ("JITDUMPDIR", folder)])
        .spawn()
        .unwrap();
    assert!(jvm.wait().unwrap().success());
    (jvm.id(), folder.join(format!("jit-{}.dump", jvm.id())))
}

#[test]
fn linux_perf_data_reads_every_record_that_a_jvm_wrote() {
    let folder = tempfile::tempdir().unwrap();
    let (pid, dump) = dump_of_calls(folder.path());
    let mut reader = JitDumpReader::new(File::open(&dump).unwrap()).unwrap();
    assert_eq!(reader.header().pid, pid);

    let (mut names, mut files_of_run, mut lines, mut closes) = (BTreeSet::new(), BTreeSet::new(), None, 0);
    while let Some(record) = reader.next_record().unwrap() {
        assert_eq!(closes, 0, "a record follows the close");
        match record.parse().unwrap() {
            JitDumpRecord::CodeDebugInfo(table) => {
                let files: Vec<_> = table.entries.iter().map(|entry| entry.file_path.as_slice().to_vec()).collect();
                lines = Some((table.code_addr, files));
            }
            JitDumpRecord::CodeLoad(load) => {
                let name = String::from_utf8(load.function_name.as_slice().to_vec()).unwrap();
                assert!(!load.code_bytes.is_empty(), "{name} has no code");
                if let Some((address, files)) = lines.take() {
                    assert_eq!(address, load.code_addr, "the lines before {name}");
                    if name == "Ldemo/Calls;run(J)J" {
                        files_of_run.extend(files.into_iter().map(|file| String::from_utf8(file).unwrap()));
                    }
                }
                names.insert(name);
            }
            JitDumpRecord::CodeClose => closes += 1,
            JitDumpRecord::CodeUnwindingInfo(_) => {}
            other => panic!("unexpected: {other:?}"),
        }
    }
    assert_eq!((closes, reader.next_record_offset()), (1, dump.metadata().unwrap().len()));
    assert!(names.contains("Interpreter"));
    assert!(files_of_run.contains("demo/Calls.java"), "{files_of_run:?}");
}
