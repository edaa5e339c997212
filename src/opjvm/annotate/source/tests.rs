use super::Sources;
use crate::profile::{Jdk, Line, Profile};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tempfile::{TempDir, tempdir};

fn write(folder: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)).unwrap();
    path
}

fn archive(folder: &Path, name: &str, files: &[(&str, &[u8])]) -> PathBuf {
    let path = write(folder, name, b"");
    let mut zip = zip::ZipWriter::new(File::create(&path).unwrap());
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap();
    path
}

/// Line 2 of a file, or else the notes. The recorded JDK is 99, in `jdk`.
fn second_line_as_of(project: &TempDir, given: &[PathBuf], file: &str, recorded_at: Option<SystemTime>) -> String {
    let mut profile = Profile::default();
    profile.lines.push(Line { function: 0, file: file.into(), number: 2 });
    let library = project.path().join("jdk/lib/server/libjvm.so").display().to_string();
    profile.jdks.insert(7, Jdk { pid: 7, version: "99".into(), library });
    let mut sources = Sources::new(&profile, given, project.path(), recorded_at).unwrap();
    let line = sources.text(&profile.lines[0], 7).map(String::from);
    line.unwrap_or_else(|| sources.notes().collect())
}

fn second_line(project: &TempDir, given: &[PathBuf], file: &str) -> String {
    second_line_as_of(project, given, file, None)
}

#[test]
fn every_line_ending_and_encoding_gives_the_same_line() {
    let utf_16: Vec<_> = "\u{feff}a\r\né();".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = ["a\né();\n", "a\r\n\té();\r\n", "a\ré();\rb", "\u{feff}a\x0c\u{2028}\u{85}\né();"].map(str::as_bytes);
    for bytes in texts.into_iter().chain([&b"\x85\n\xe9();"[..], &utf_16]) {
        let project = tempdir().unwrap();
        write(project.path(), "p/A.java", bytes);
        assert_eq!(second_line(&project, &[], "p/A.java"), "é();", "{bytes:?}");
    }
}

#[test]
fn modules_generated_files_jars_and_short_kotlin_folders_are_found() {
    let project = tempdir().unwrap();
    write(project.path(), "libs/core/src/test/java/p/A.java", b"\na\x1b");
    write(project.path(), "app/target/generated-sources/antlr4/p/B.java", b"\nb");
    write(project.path(), "src/main/kotlin/C.kt", b"package p.q\nc");
    let jar = [archive(project.path(), "x-sources.jar", &[("p/D.java", b"\nd")])];
    let lines = ["p/A.java", "p/B.java", "p/q/C.kt", "p/D.java"].map(|file| second_line(&project, &jar, file));
    assert_eq!(lines, [r"a\u{1b}", "b", "c", "d"]);
    assert!(second_line(&project, &[], "other/C.kt").starts_with("no source for other/C.kt: run this in"));
}

#[test]
fn no_path_leads_out_of_a_root_or_to_a_hidden_file() {
    let (project, outside) = (tempdir().unwrap(), tempdir().unwrap());
    let secret = write(outside.path(), "A.java", b"\nsecret");
    write(project.path(), ".env", b"\nsecret");
    std::os::unix::fs::symlink(outside.path(), project.path().join("link")).unwrap();
    for file in [secret.display().to_string(), format!("../../../..{}", secret.display()), ".env".into()] {
        assert!(second_line(&project, &[], &file).starts_with("no source for"), "{file}");
    }
    assert!(second_line(&project, &[], "link/A.java").ends_with("a link leads out of that folder"));
}

#[test]
fn huge_files_and_bombs_are_refused_even_if_they_lie_about_their_size() {
    let project = tempdir().unwrap();
    let huge = write(project.path(), "A.java", b"");
    File::create(&huge).unwrap().set_len(1 << 34).unwrap();
    assert!(second_line(&project, &[], "A.java").ends_with("it is larger than 8 MiB"));
    let error = Sources::new(&Profile::default(), &[huge], project.path(), None).err().unwrap();
    assert!(error.to_string().contains("it is larger than 512 MiB; give --source"));

    let bomb = [archive(project.path(), "bomb.jar", &[("B.java", &vec![b'x'; 9 << 20])])];
    assert!(second_line(&project, &bomb, "B.java").ends_with("it is larger than 8 MiB"));
    let mut bytes = fs::read(&bomb[0]).unwrap();
    let sizes: Vec<_> = memchr::memmem::find_iter(&bytes, &(9u32 << 20).to_le_bytes()).collect();
    sizes.into_iter().for_each(|at| bytes[at..at + 4].copy_from_slice(&9u32.to_le_bytes()));
    fs::write(&bomb[0], bytes).unwrap();
    assert!(second_line(&project, &bomb, "B.java").contains("bomb.jar is not shown"));
}

#[test]
fn another_version_of_a_file_is_passed_over_or_marked() {
    let project = tempdir().unwrap();
    for text in ["one line", "a\n\nb", "a\n// comment", "a\n/** comment */"] {
        write(project.path(), "A.java", text.as_bytes());
        assert!(second_line(&project, &[], "A.java").contains("has no code on line 2, so it is another version"));
    }
    write(project.path(), "src/main/java/A.java", b"a\n/* b */ c();");
    assert_eq!(second_line(&project, &[], "A.java"), "/* b */ c();");
    assert!(second_line_as_of(&project, &[], "A.java", Some(SystemTime::UNIX_EPOCH)).starts_with("[newer than the"));
}

#[test]
fn only_the_recorded_jdk_s_source_passes_for_it() {
    let (project, file) = (tempdir().unwrap(), "java/util/Map.java");
    let jdk = |name: &str, version: &str| {
        let properties = format!("String java_runtime_version =\n  \"{version}\";");
        let files: [(&str, &[u8]); 3] = [
            ("java.base/module-info.java", b""),
            ("java.base/java/lang/VersionProps.java", properties.as_bytes()),
            ("java.base/java/util/Map.java", &[b"\nof ", version.as_bytes()].concat()),
        ];
        [archive(project.path(), name, &files)]
    };
    let upgraded = jdk("jdk/lib/src.zip", "100");
    assert!(second_line(&project, &[], file).starts_with("no source for JDK 99: install its src.zip"));
    assert!(second_line(&project, &upgraded, file).contains("it is of JDK 100, and the recording of 99"));
    jdk("jdk/lib/src.zip", "99");
    assert_eq!(second_line(&project, &jdk("other.zip", "98"), file), "of 99");
    let unversioned = [archive(project.path(), "some.zip", &[(file, b"\nsome")])];
    assert_eq!(second_line(&project, &unversioned, file), "[perhaps another JDK's] some");
}
