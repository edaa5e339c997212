//! Java's own spelling, without what differs from run to run.

use profile::{Builder, Frame, Function, JavaName, Kind};

/// Classes that the JDK generates, and numbers as they come. So it does with lambdas and proxies.
const ACCESSORS: [&str; 3] =
    ["GeneratedMethodAccessor", "GeneratedConstructorAccessor", "GeneratedSerializationConstructorAccessor"];

/// One function in a profile, whether it is interpreted or compiled.
pub struct JavaMethod {
    pub name: String,
    descriptor: String,
    source: String,
}

impl JavaMethod {
    pub fn new(internal_class: &str, name: &str, descriptor: &str, source: &str) -> Self {
        Self { name: format!("{}.{name}", class(internal_class)), descriptor: descriptor.into(), source: source.into() }
    }

    /// Line 0 is unknown.
    pub fn frame(&self, line: u32, kind: Kind, builder: &mut Builder) -> Frame {
        let (name, parameters) = (self.name.clone(), parameters(&self.descriptor));
        let function = builder.function(Function { name, parameters, library: String::new() }, || {
            // A method's own name cannot have a dot.
            let (class, name) = self.name.rsplit_once('.')?;
            Some(JavaName { class: class.into(), name: name.into(), descriptor: self.descriptor.clone() })
        });
        Frame { function, line: builder.line(function, &self.source, line), kind, is_osr: false }
    }
}

/// `pkg.Cls` for `pkg/Cls`.
fn class(internal: &str) -> String {
    let name = without_hidden_suffix(internal);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let stem = stem.strip_suffix('$').filter(|stem| stem.ends_with("$$Lambda")).unwrap_or(stem);
    let (package, simple) = stem.rsplit_once('/').unwrap_or(("", stem));
    let is_accessor = ["sun/reflect", "jdk/internal/reflect"].contains(&package) && ACCESSORS.contains(&simple);
    let name = if is_accessor || simple == "$Proxy" || simple.ends_with("$$Lambda") { stem } else { name };
    match name.strip_prefix("jdk/proxy").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit())) {
        Some("/$Proxy") => "jdk.proxy.$Proxy".into(),
        _ => name.replace('/', "."),
    }
}

/// A hidden class ends in `/HASH` on JDK 8, and later in its address after `/`, `.` or `+`.
fn without_hidden_suffix(name: &str) -> &str {
    let is_number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).is_ok(),
        None => text.parse::<u64>().is_ok(),
    };
    name.rsplit_once(['/', '.', '+']).filter(|(_, suffix)| is_number(suffix)).map_or(name, |(stem, _)| stem)
}

/// `(long, String[])` for `(J[Ljava/lang/String;)V`. A descriptor that makes no sense stays as it is.
fn parameters(descriptor: &str) -> String {
    parameter_types(descriptor).map_or_else(|| descriptor.into(), |types| format!("({})", types.join(", ")))
}

fn parameter_types(descriptor: &str) -> Option<Vec<String>> {
    let (mut rest, mut types) = (descriptor.strip_prefix('(')?, Vec::new());
    while !rest.starts_with(')') {
        let name;
        (name, rest) = first_type(rest)?;
        let simple = name.strip_prefix("java.lang.").filter(|simple| !simple.contains('.'));
        types.push(simple.unwrap_or(&name).to_owned());
    }
    Some(types)
}

/// `java.lang.String[]` for `[Ljava/lang/String;`. A signature that makes no sense stays as it is.
pub fn type_name(signature: &str) -> String {
    first_type(signature).map_or_else(|| signature.into(), |(name, _)| name)
}

/// A lock's class, which comes as `pkg/Cls`, `[I` or `pkg/Cls.class`.
pub fn lock_class(name: &str) -> String {
    let (stem, suffix) = name.strip_suffix(".class").map_or((name, ""), |stem| (stem, ".class"));
    (if stem.starts_with('[') { type_name(stem) } else { class(stem) }) + suffix
}

/// Returns it with the rest of the text.
fn first_type(signatures: &str) -> Option<(String, &str)> {
    let element = signatures.trim_start_matches('[');
    let (letter, mut rest) = element.split_at_checked(1)?;
    let name = match letter {
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        "L" => {
            let name;
            (name, rest) = rest.split_once(';')?;
            &class(name)
        }
        _ => return None,
    };
    Some((name.to_owned() + &"[]".repeat(signatures.len() - element.len()), rest))
}

/// A stub's name without addresses, or an adapter's fingerprint.
pub fn stub(name: &str) -> &str {
    const ADAPTERS: &str = "I2C/C2I adapters";
    if name.starts_with(ADAPTERS) {
        return ADAPTERS;
    }
    let stem = name.split_once("0x").map_or(name, |(stem, _)| stem.trim_end_matches([' ', '@', '(', '_']));
    if stem.is_empty() { name } else { stem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_classes_have_one_name_on_every_jdk() {
        for lambda in [
            "a/Foo$$Lambda$7",
            "a/Foo$$Lambda$7/1831932724",
            "a/Foo$$Lambda$14/0x0000000800066840",
            "a/Foo$$Lambda$14.0x00007f3c94000a08",
            "a/Foo$$Lambda$14+0x00007f3c94000a08",
            "a/Foo$$Lambda.0x800000028",
        ] {
            assert_eq!(class(lambda), "a.Foo$$Lambda");
        }
        assert_eq!(class("java/lang/invoke/LambdaForm$MH.0x00007f3c94004400"), "java.lang.invoke.LambdaForm$MH");
        assert_eq!(class("jdk/proxy2/$Proxy31"), "jdk.proxy.$Proxy");
        assert_eq!(class("sun/reflect/GeneratedMethodAccessor12"), "sun.reflect.GeneratedMethodAccessor");
    }

    #[test]
    fn other_classes_keep_their_digits() {
        for name in [
            "demo/Gen000017",
            "a/Foo$1",
            "a/Lambda$2",
            "a/Foo$Proxy2",
            "a/GeneratedMethodAccessor2",
            "v1/Base64",
            "π/𐐀",
        ] {
            assert_eq!(class(name), name.replace('/', "."));
        }
    }

    #[test]
    fn parameters_are_spelled_as_in_source() {
        assert_eq!(parameters("()V"), "()");
        assert_eq!(parameters("(JIBCDFSZ)J"), "(long, int, byte, char, double, float, short, boolean)");
        assert_eq!(
            parameters("([[ILjava/lang/String;[Ljava/lang/ref/R;La/b)c;)V"),
            "(int[][], String, java.lang.ref.R[], a.b)c)"
        );
        for senseless in ["", "(", "(La", "(π)V", "([)V"] {
            assert_eq!(parameters(senseless), senseless);
        }
    }

    #[test]
    fn a_type_has_its_package_and_dimensions() {
        let signatures = ["[J", "[[Ljava/lang/String;", "La/Foo$$Lambda.0x800000028;", "L"];
        assert_eq!(signatures.map(type_name), ["long[]", "java.lang.String[][]", "a.Foo$$Lambda", "L"]);
    }

    #[test]
    fn stubs_lose_their_addresses() {
        assert_eq!(stub("I2C/C2I adapters(0xbba)@0x00007f10"), "I2C/C2I adapters");
        assert_eq!(stub("blob @0x00007f10"), "blob");
        assert_eq!(stub("sha256_implCompress"), "sha256_implCompress");
    }
}
