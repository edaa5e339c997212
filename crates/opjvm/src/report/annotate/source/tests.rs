use super::Sources;
use super::root::read_limited;
use profile::{Frame, Function, Jdk, Kind, Line, Profile};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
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

/// The recorded JDK is 99, in `jdk`.
fn profile(project: &TempDir, file: &str, number: u32) -> Profile {
    let mut profile = Profile::default();
    profile.functions.push(Function { name: file.replace('/', "."), ..Function::default() });
    profile.lines.push(Line { function: 0, file: file.into(), number });
    let library = project.path().join("jdk/lib/server/libjvm.so").display().to_string();
    profile.jdks.insert(7, Jdk { pid: 7, version: "99".into(), library });
    profile.origin.command = ["java", "-cp", "app.jar:lib/*"].map(String::from).into();
    profile
}

const FRAME: Frame = Frame { function: 0, line: Some(0), kind: Kind::C2, is_osr: false };

/// The line, and then the notes, without the project's path.
fn shown(project: &TempDir, given: &[PathBuf], profile: &Profile, recorded_at: Option<SystemTime>) -> String {
    let mut sources = Sources::new(profile, given, project.path(), recorded_at).unwrap();
    let line = sources.text(&FRAME, 7).map(String::from);
    let top = format!("{}/", project.path().canonicalize().unwrap().display());
    line.into_iter().chain(sources.notes()).collect::<Vec<_>>().join("\n").replace(&top, "")
}

fn second_line(project: &TempDir, given: &[PathBuf], file: &str) -> String {
    shown(project, given, &profile(project, file, 2), None)
}

#[test]
fn every_line_ending_gives_the_same_line_and_no_encoding_a_wrong_one() {
    let project = tempdir().unwrap();
    let line = |bytes: &[u8], number| {
        write(project.path(), "p/A.java", bytes);
        shown(&project, &[], &profile(&project, "p/A.java", number), None)
    };
    for text in ["a\né();\n", "a\r\n\té();\r\n", "a\ré();\rb", "a\x0c\u{2028}\u{85}\né();"] {
        assert_eq!(line(text.as_bytes(), 2), "é();", "{text:?}");
    }
    assert_eq!(line("\u{feff}a();\nb".as_bytes(), 1), "a();");
    assert_eq!(line(b"\x85\xe9\n\xe9();", 2), "\u{fffd}();");
    for (text, order) in [("\u{feff}a\r\nb", u16::to_le_bytes as fn(u16) -> [u8; 2]), ("a\nb", u16::to_be_bytes)] {
        let note = line(&text.encode_utf16().flat_map(order).collect::<Vec<_>>(), 2);
        assert!(note.ends_with("is not shown: it has NUL bytes, as UTF-16 has; save it as UTF-8"), "{note}");
    }
}

#[test]
fn files_of_one_rank_must_agree_on_the_recorded_lines() {
    let project = tempdir().unwrap();
    write(project.path(), "src/commonMain/kotlin/p/A.kt", b"\nsame\none");
    write(project.path(), "src/jvmMain/kotlin/p/A.kt", b"\nsame\nother");
    assert_eq!(second_line(&project, &[], "p/A.kt"), "same");
    let third = |given: &[PathBuf]| shown(&project, given, &profile(&project, "p/A.kt", 3), None);
    let expected = "p/A.kt is not shown: it differs between src/commonMain/kotlin, src/jvmMain/kotlin; give the right";
    assert!(third(&[]).starts_with(expected) && third(&[project.path().into()]).starts_with(expected));
    assert_eq!(third(&["jvm", "common"].map(|set| project.path().join(format!("src/{set}Main/kotlin")))), "other");
    let jar = archive(project.path(), "k.jar", &[("commonMain/p/A.kt", b"\n\na"), ("jvmMain/p/A.kt", b"\n\nb")]);
    assert!(third(&[jar]).contains("it differs between k.jar/commonMain, k.jar/jvmMain;"));
}

#[test]
fn a_recorded_jar_s_sources_come_between_the_given_and_the_found_and_are_named() {
    let project = tempdir().unwrap();
    write(project.path(), "src/p/A.java", b"\ncheckout");
    write(project.path(), "lib/x.jar", b"");
    let jar = archive(project.path(), "lib/x-sources.jar", &[("p/A.java", b"\nexact")]);
    assert_eq!(second_line(&project, &[], "p/A.java"), "exact");
    assert_eq!(second_line(&project, &[project.path().join("src")], "p/A.java"), "checkout");

    let unused = archive(project.path(), "app-sources.jar", &[("p/B.java", b"")]);
    let profile = profile(&project, "p/A.java", 2);
    let mut sources = Sources::new(&profile, &[], project.path(), None).unwrap();
    sources.text(&FRAME, 7).unwrap();
    let [jar, unused] = [jar, unused].map(|path| path.canonicalize().unwrap());
    assert_eq!(sources.used().map(PathBuf::from).collect::<Vec<_>>(), std::slice::from_ref(&jar));
    let open: Vec<_> = fs::read_dir("/proc/self/fd").unwrap().flatten().flat_map(|it| it.path().read_link()).collect();
    assert!(open.contains(&jar) && !open.contains(&unused));
}

#[test]
fn a_refused_given_file_and_a_damaged_jar_are_noted_though_a_later_root_has_the_file() {
    let project = tempdir().unwrap();
    write(project.path(), "src/A.java", b"\nfound");
    write(project.path(), "old/A.java", b"short");
    let text = second_line(&project, &[project.path().join("old")], "A.java");
    assert!(text.starts_with("found\nA.java in old is not shown: it has no code on line 2"), "{text}");
    write(project.path(), "app-sources.jar", b"no zip");
    assert!(second_line(&project, &[], "A.java").starts_with("found\ncannot read app-sources.jar: invalid Zip"));
}

#[test]
fn links_and_names_reach_only_source_files_below_the_top_folder() {
    let (project, outside) = (tempdir().unwrap(), tempdir().unwrap());
    write(outside.path(), "A.java", b"\nsecret");
    symlink(outside.path(), project.path().join("src")).unwrap();
    for given in [&[][..], &[project.path().into()]] {
        assert!(second_line(&project, given, "A.java").contains("is not shown: a link leads out of the folder"));
    }
    assert_eq!(second_line(&project, &[project.path().join("src")], "A.java"), "secret");
    for (link, target) in [("B.java", ".env"), ("C.java", ".git/C.java"), ("D.java", "keys.txt")] {
        symlink(write(project.path(), target, b"\nsecret"), project.path().join(link)).unwrap();
        assert!(second_line(&project, &[], link).contains("is not shown: a link leads to a hidden file"), "{link}");
    }
    assert!(second_line(&project, &[], "keys.txt").starts_with("no source for keys.txt: only files that end in .java"));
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
fn a_file_outside_its_package_s_folders_is_found_by_what_it_declares() {
    let (project, given) = (tempdir().unwrap(), tempdir().unwrap());
    let line = |file| second_line(&project, &[given.path().into()], file);
    for start in ["package p.q;", "/* package r; */ package\tp.q ; // note", "package p.q;import r.B;"] {
        write(given.path(), "A.java", format!("{start}\nflat").as_bytes());
        assert_eq!(line("p/q/A.java"), "flat", "{start}");
        assert!(["r/A.java", "p/A.java", "o/p/q/A.java"].iter().all(|file| line(file).starts_with("no source for")));
    }
    write(given.path(), "q/B.java", b"package p.q;\nhalfway");
    assert_eq!(line("p/q/B.java"), "halfway");
    write(given.path(), "p/q/A.java", b"package p.q;\nin place");
    assert_eq!(line("p/q/A.java"), "in place");
}

#[test]
fn no_path_leads_out_of_a_root_or_to_a_hidden_file() {
    let (project, outside) = (tempdir().unwrap(), tempdir().unwrap());
    let secret = write(outside.path(), "A.java", b"\nsecret");
    write(project.path(), ".env", b"\nsecret");
    symlink(outside.path(), project.path().join("link")).unwrap();
    for file in [secret.display().to_string(), format!("../../../..{}", secret.display()), ".env".into()] {
        assert!(second_line(&project, &[], &file).starts_with("no source for"), "{file}");
    }
    assert!(second_line(&project, &[], "link/A.java").contains("a link leads out of the folder"));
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
    // The zip crate stops this one itself, so the limit is also tried alone.
    assert!(second_line(&project, &bomb, "B.java").ends_with("larger than its declared uncompressed size"));
    let mut liar = std::io::repeat(b'x').take(16 << 20);
    assert_eq!(read_limited(9, &mut liar).unwrap_err().to_string(), "it is larger than 8 MiB");
    assert_eq!(liar.limit(), (8 << 20) - 1, "the rest is not read");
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
    let profile = profile(&project, "A.java", 2);
    assert!(shown(&project, &[], &profile, Some(SystemTime::UNIX_EPOCH)).starts_with("[newer than the"));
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
    let shared = ["javax/crypto/Mac.java", "com/sun/net/A.java"];
    assert!(shared.iter().all(|file| second_line(&project, &[], file).starts_with("no source for JDK 99: install")));
    jdk("jdk/lib/src.zip", "99");
    assert!(second_line(&project, &[], shared[0]).starts_with("no source for javax/crypto/Mac.java: run this in"));
    let library = [archive(project.path(), "library.jar", &[(shared[1], b"\nlibrary")])];
    assert_eq!(second_line(&project, &library, shared[1]), "library");
    assert!(second_line(&project, &jdk("other.zip", "98"), file).starts_with("of 99\nother.zip is not used"));
    let unversioned = [archive(project.path(), "some.zip", &[(file, b"\nsome")])];
    assert_eq!(second_line(&project, &unversioned, file), "[perhaps another JDK's] some");
}

#[test]
fn a_sources_jar_that_the_project_built_is_passed_over_however_its_path_is_spelled() {
    let folder = tempfile::tempdir().unwrap();
    for stem in ["app/target/app", "app/core/build/libs/core", "other/target/x"] {
        write(folder.path(), &format!("{stem}-sources.jar"), b"");
    }
    let absolute = folder.path().join("app/target/app.jar").display().to_string();
    let (command, base) =
        ([absolute, "core/build/libs/core.jar:../other/target/x.jar".into()], folder.path().join("other/../app"));
    assert_eq!(super::search::beside_jars(&command, &base), [base.join("../other/target/x-sources.jar")]);
}
