fn main() {
    // After a refused attach the JVM calls dlclose, which must not unmap callbacks or threads that are in use.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
