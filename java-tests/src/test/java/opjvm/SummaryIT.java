package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The summary finds the program's own code, and sets the rest apart. */
@OnOneJdk
class SummaryIT {
    private static final String LAUNCHER = "org.tool.run.Launcher";

    private static Path classes;
    private static Path library;

    private final Recorder recorder = Recorder.withTimer();

    /** The launcher is a library's. It calls the program, which calls the library, or it runs a command. */
    @BeforeAll
    static void compile() throws IOException {
        Path folder = Scratch.folder("summary");
        classes = Workloads.compile("-g", Files.writeString(folder.resolve("Launcher.java"), """
                package org.tool.run;
                public class Launcher {
                    public static void main(String[] args) throws Exception {
                        if (args.length > 0) System.exit(new ProcessBuilder(args).inheritIO().start().waitFor());
                        com.shop.web.App.main(args);
                    }
                    public static void borrow() throws Exception { Thread.sleep(300); }
                }"""), Files.writeString(folder.resolve("App.java"), """
                package com.shop.web;
                public class App {
                    public static void main(String[] args) throws Exception {
                        ((java.util.concurrent.ThreadPoolExecutor) java.util.concurrent.Executors.newFixedThreadPool(8))
                                .prestartAllCoreThreads();
                        org.tool.run.Launcher.borrow();
                        System.exit(0);
                    }
                }"""));
        library = jar(List.of(), "org/tool/run/Launcher.class");
        Files.move(classes.resolve("org"), folder.resolve("org"));
    }

    @Test
    void aFolderIsOwnAndTheToolThatForksItsJvmIsNot() throws IOException {
        Path booter = jar(List.of("Main-Class", LAUNCHER, "Class-Path", library.toUri() + " " + classes.toUri()));
        Path arguments = Files.writeString(recorder.home.resolve("arguments"), "# a tool's\r\n-cp \"" + library + "\"\r\n");
        String text = record("@" + arguments, LAUNCHER, Jdk.tool("java"), "-jar", booter);
        Expect.contains(text, "\nown code: com.shop.web (", "pool-1-thread-* (8)", "\nJVM:  ", "App.java:6", "> Launcher.borrow");
        assertFalse(text.contains("[sleeping]"), text);
        assertTrue(text.lines().count() <= 50, text);

        String other = Command.opjvm("report", recorder.recording(), "--own", "org.tool").run().succeeded().stdout();
        Expect.contains(other, "\nown code: org.tool\n", "org.tool.run.Launcher.borrow at");
    }

    @Test
    void aJarOfEverythingGivesItsMainClassesOrganisation() throws IOException {
        Path shaded = jar(List.of("Main-Class", "com.shop.web.App", "Class-Path", library.toUri().toString()), "com/shop/web/App.class");
        Expect.contains(record("-jar", shaded), "\nown code: com.shop (");
    }

    @Test
    void aJarWithNestedClassesGivesThose() throws IOException {
        Path boot = jar(List.of("Main-Class", LAUNCHER, "Class-Path", library.toUri().toString()),
                "com/shop/web/App.class", "BOOT-INF/classes/com/shop/web/App.class");
        Expect.contains(record("-jar", boot), "\nown code: com.shop.web (");
    }

    @Test
    void aJoinedJvmWithoutMainOnItsStacksHasItsPackages() {
        try (Jvm jvm = Launch.of("probe.Busy").unattached().start()) {
            jvm.process().expect("ready");
            Expect.contains(recorder.record("--pid", jvm.pid(), "--duration", "1").run().succeeded().stdout(), "\nown code: probe (");
        }
    }

    @Test
    void aCommandGoesOnAfterItsDurationAndGivesItsStatus() {
        List<Object> busy = Launch.of("probe.Busy").unattached().words();
        try (Child record = recorder.record("--duration", "4", "--", "sh", "-c", "\"$@\" && exit 7", "sh", busy).start()) {
            Await.until(() -> record.stderrSoFar().contains("goes on"), record::stderrSoFar);
            assertTrue(Files.exists(recorder.recording().resolve("report.html")), record::stderrSoFar);
            assertTrue(ProcessHandle.of(record.pid()).orElseThrow().descendants()
                    .anyMatch(process -> process.info().command().orElse("").endsWith("/java")), "the JVM has ended");
            assertEquals(7, record.finish().exit());
        }
    }

    private String record(Object... arguments) {
        return recorder.record("-e", "wall", "--", Jdk.tool("java"), List.of(arguments)).run().succeeded().stdout();
    }

    /** {@code attributes} are names and values in turn. */
    private static Path jar(List<String> attributes, String... entries) throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        for (int i = 0; i < attributes.size(); i += 2) {
            manifest.getMainAttributes().putValue(attributes.get(i), attributes.get(i + 1));
        }
        Path jar = Scratch.folder("jar").resolve("a b.jar");
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar), manifest)) {
            for (String entry : entries) {
                out.putNextEntry(new JarEntry(entry));
                Files.copy(classes.resolve(entry.replace("BOOT-INF/classes/", "")), out);
            }
        }
        return jar;
    }
}
