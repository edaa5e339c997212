//! Takes out of a Java name the parts that a library's code generator makes anew in each run.
//!
//! This is done as a recording is read, so that it holds for those of earlier releases too.

use crate::model::{Function, JavaName};

/// Each mark, with what follows it. The mark stays, without the `$` or `_` at its end.
const MARKS: [(&str, Part); 17] = [
    ("$ByteBuddy$", Part::Random),
    ("$auxiliary$", Part::Random),
    ("$accessor$", Part::Random),
    ("$original$", Part::Random),
    ("$MockitoMock$", Part::RandomOrNumber),
    ("$HibernateProxy$", Part::Random),
    ("$HibernateBasicProxy$", Part::Random),
    ("$HibernateInstantiator$", Part::Random),
    ("$HibernateAccessOptimizer$", Part::Random),
    // As in `$$EnhancerBySpringCGLIB$$`, `$$FastClassByCGLIB$$` and `$$SpringCGLIB$$`.
    ("CGLIB$$", Part::Hash),
    ("CGLIB$$FastClass$$", Part::Hash),
    ("CGLIB$STATICHOOK", Part::Hash),
    ("$$EnhancerByGuice$$", Part::Hash),
    ("$$FastClassByGuice$$", Part::Hash),
    ("_$$_jvst", Part::Hash),
    ("_$$_javassist_", Part::Hash),
    ("$$$view", Part::ClassNumber),
];

#[derive(Clone, Copy)]
enum Part {
    /// Byte Buddy's eight letters and digits.
    Random,
    /// Older versions of Mockito have a random `int` instead.
    RandomOrNumber,
    /// Hexadecimal digits, perhaps with a counter after a `_`.
    Hash,
    /// Digits at the end of a class's name. Scala spells private methods with the same mark.
    ClassNumber,
}

impl Part {
    /// `is_generated` if an earlier part has shown that no programmer wrote the name.
    fn matches(self, text: &str, ends_class: bool, is_generated: bool) -> bool {
        let is_random = || text.len() == 8 && !text.contains('_') && (is_generated || !is_words(text));
        match self {
            Self::Random => is_random(),
            Self::RandomOrNumber => is_random() || text.len() > 3 && is_number(text),
            Self::ClassNumber => ends_class && is_number(text),
            Self::Hash => !text.is_empty() && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f' | b'_')),
        }
    }
}

pub fn stable_function(Function { name, parameters, library }: &Function) -> Function {
    if !library.is_empty() {
        return Function { name: name.clone(), parameters: parameters.clone(), library: library.clone() };
    }
    Function { name: stable_method(name), parameters: stable(parameters), library: String::new() }
}

pub fn stable_java_name(JavaName { class, name, descriptor }: &JavaName) -> JavaName {
    // The class can tell that a part of the method's name is random.
    let whole = stable_method(&format!("{class}.{name}"));
    let (class, name) = whole.rsplit_once('.').unwrap_or_default();
    JavaName { class: class.into(), name: name.into(), descriptor: stable(descriptor) }
}

/// CGLIB numbers its `CGLIB$name$7` in the order in which reflection lists the methods, which varies.
pub fn stable_method(name: &str) -> String {
    let is_numbered = |(stem, number): &(&str, &str)| {
        is_number(number)
            && stem.rsplit_once('.').is_some_and(|(class, own)| class.contains("$$") && own.starts_with("CGLIB$"))
    };
    stable(name.rsplit_once('$').filter(is_numbered).map_or(name, |(stem, _)| stem))
}

/// `text` is a name, or a list of them.
fn stable(text: &str) -> String {
    if !text.contains('$') {
        return text.into();
    }
    let without_parts = |mut rest: &str| {
        let mut kept = String::new();
        while let Some((end, next)) = first_part(rest, !kept.is_empty()) {
            kept += rest[..end].trim_end_matches(['$', '_']);
            rest = &rest[next..];
        }
        kept + rest
    };
    text.split_inclusive([',', ';']).map(without_parts).collect()
}

/// Where it starts and ends.
fn first_part(name: &str, is_generated: bool) -> Option<(usize, usize)> {
    let parts = MARKS.iter().flat_map(|&(mark, part)| {
        name.match_indices(mark).filter_map(move |(at, _)| {
            let start = at + mark.len();
            let text = name[start..].split(['$', '.', ',', ';', ')', '[']).next()?;
            let is_plain = text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
            let ends_class = name[start + text.len()..].starts_with(['.', ',', ';', ')', '[']);
            (is_plain && part.matches(text, ends_class, is_generated)).then_some((start, start + text.len()))
        })
    });
    parts.min()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it reads as camel case, such as `Listener`, `getQuest` or `toInt128`. One random part in a hundred does too.
fn is_words(text: &str) -> bool {
    let letters = text.trim_end_matches(|it: char| it.is_ascii_digit()).as_bytes();
    let is_word = |word: &[u8]| word.len() > 1 && word.iter().any(|letter| b"aeiouyAEIOUY".contains(letter));
    let is_capitals = letters.iter().all(u8::is_ascii_uppercase);
    let mut words = letters.chunk_by(|_, next| is_capitals || next.is_ascii_lowercase());
    !letters.is_empty() && letters.iter().all(u8::is_ascii_alphabetic) && words.all(is_word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Amount, Builder, Kind, Location, Thread, file};

    #[test]
    fn generated_parts_go() {
        for (name, expected) in [
            ("a.B$ByteBuddy$PcD0QpnW.find$accessor$70QhBDNL", "a.B$ByteBuddy.find$accessor"),
            ("a.B.say$original$70VVkKcL$accessor$Listener", "a.B.say$original$accessor"),
            ("a.B$MockitoMock$SPaT7nTG$auxiliary$YqMOTZ7g.call", "a.B$MockitoMock$auxiliary.call"),
            ("a.B$MockitoMock$177180350.get", "a.B$MockitoMock.get"),
            ("a.B$HibernateProxy$NJRSuYOf.getId", "a.B$HibernateProxy.getId"),
            ("a.B$$EnhancerBySpringCGLIB$$5dee142d.CGLIB$get$12", "a.B$$EnhancerBySpringCGLIB.CGLIB$get"),
            (
                "a.B$$EnhancerByCGLIB$$6a_2$$FastClassByCGLIB$$f0.invoke",
                "a.B$$EnhancerByCGLIB$$FastClassByCGLIB.invoke",
            ),
            ("a.B$$SpringCGLIB$$0.CGLIB$STATICHOOK3", "a.B$$SpringCGLIB.CGLIB$STATICHOOK"),
            ("a.B$$SpringCGLIB$$FastClass$$1.invoke", "a.B$$SpringCGLIB$$FastClass.invoke"),
            ("a.B$$EnhancerByGuice$$40471411.GUICE$TRAMPOLINE", "a.B$$EnhancerByGuice.GUICE$TRAMPOLINE"),
            ("a.B$$$view12.get", "a.B$$$view.get"),
            ("a.B_$$_jvst9f0_1a.get", "a.B_$$_jvst.get"),
            ("a.B_$$_javassist_12.get", "a.B_$$_javassist.get"),
            ("(a.B$ByteBuddy$PcD0QpnW[], a.C$ByteBuddy$Listener)", "(a.B$ByteBuddy[], a.C$ByteBuddy$Listener)"),
        ] {
            assert_eq!(stable_method(name), expected);
        }
    }

    #[test]
    fn what_a_programmer_wrote_stays() {
        for name in [
            "a.B$ByteBuddy$Listener.run",
            "a.B$MockitoMock$1.run",
            "a.B$HibernateProxy$Handler2.run",
            "a.B.mod$accessor$getQuest",
            "a.BKt$load$original$callback$1.invoke",
            "a.B$auxiliary$SETTINGS.run",
            "a.B$auxiliary$größer.run",
            "a.B.lambda$original$0",
            "a.B$PcD0QpnW.access$100",
            "a.B$.a$B$$$view1",
            "a.B$.a$B$$$viewed",
            "a.CGLIB$1.CGLIB$get$1",
            "net.bytebuddy.ByteBuddy$EnumerationImplementation.prepare",
        ] {
            assert_eq!(stable_method(name), name);
        }
    }

    #[test]
    fn stored_names_that_differ_only_in_such_parts_are_read_as_one_function() {
        let (mut builder, mut writer) = (Builder::default(), file::Writer::new(Vec::new()).unwrap());
        let thread = builder.thread(Thread { pid: 1, tid: 1, name: "main".into() });
        for class in ["a.B$ByteBuddy$PcD0QpnW", "a.B$ByteBuddy$70QhBDNL"] {
            let function =
                Function { name: format!("{class}.m"), parameters: format!("({class})"), library: "".into() };
            let name = JavaName { class: class.into(), name: "m".into(), descriptor: format!("(L{class};)V") };
            builder.function(function.clone(), || Some(name));
            let frames = vec![builder.frame(function, Kind::C2)];
            let location = builder.add_location(Location { code: None, address: 0, frames });
            builder.sample(thread, &[location], Some(5), Amount { samples: 1, weight: 1 });
        }
        builder.drain().for_each(|entry| writer.add(entry).unwrap());
        let profile = file::read(&writer.finish().unwrap()[..], None).unwrap();
        let labels: Vec<_> = profile.functions.iter().map(|function| function.label(true)).collect();
        assert_eq!((labels, profile.total.samples), (vec!["a.B$ByteBuddy.m(a.B$ByteBuddy)".into()], 2));
        let JavaName { class, name, descriptor } = &profile.java_names[&0];
        assert_eq!([class, name, descriptor], ["a.B$ByteBuddy", "m", "(La.B$ByteBuddy;)V"]);
    }
}
