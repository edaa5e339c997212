//! Tells a program's own methods from those of the JDK and of libraries, by their packages.

use crate::model::{Frame, Function, FunctionId, StackId};
use crate::tables::Profile;
use std::collections::BTreeSet;

/// Among packages it stands for the unnamed one alone, which no library uses.
pub const UNNAMED_PACKAGE: &str = "";

const JDK: &[&str] = &["java.", "javax.", "jdk.", "sun.", "com.sun."];
/// Domains under which unrelated projects have their packages.
const SHARED_DOMAINS: &[&str] = &[
    "com.github",
    "com.gitlab",
    "com.google",
    "com.sun",
    "io.github",
    "io.gitlab",
    "net.sf",
    "net.sourceforge",
    "org.apache",
    "org.codehaus",
    "org.eclipse",
    "org.openjdk",
];
/// As in `uk.co.example`.
const SECOND_LEVELS: &[&str] = &["ac", "co", "com", "edu", "gov", "net", "org"];

pub struct OwnCode {
    /// Each with all below it. `None` if nothing tells, so that all outside the JDK counts.
    pub packages: Option<BTreeSet<String>>,
}

impl OwnCode {
    /// What the recording or the user has said, or else what its `main` methods suggest.
    pub fn of(profile: &Profile) -> Self {
        let recorded = Some(&profile.own_packages).filter(|packages| !packages.is_empty());
        Self { packages: recorded.cloned().or_else(|| packages_of_mains(profile)) }
    }

    /// Whether it would be one of the program's own, if it is a Java method.
    pub fn has(&self, Function { name, library, .. }: &Function) -> bool {
        // Only the nameless `Interpreter` has no dot.
        library.is_empty()
            && name.contains('.')
            && !is_generated(name)
            && self.packages.as_ref().map_or_else(|| !is_in_jdk(name), |all| all.iter().any(|it| is_in(it, name)))
    }
}

/// Whether each function would be one of the program's own, if it is a Java method.
pub fn own_functions(profile: &Profile) -> Vec<bool> {
    let own = OwnCode::of(profile);
    profile.functions.iter().map(|function| own.has(function)).collect()
}

pub fn is_outside_jdk(profile: &Profile, frame: &Frame) -> bool {
    frame.kind.is_java() && !is_in_jdk(&profile.function(frame.function).name)
}

/// The class of a lambda or of a proxy only passes the call on.
pub fn is_generated(method: &str) -> bool {
    method.contains("$$Lambda") || method.contains("CGLIB$$")
}

/// `package` may be a class too.
pub fn is_in(package: &str, method: &str) -> bool {
    match package {
        UNNAMED_PACKAGE => method.matches('.').count() == 1,
        _ => method.strip_prefix(package).is_some_and(|rest| rest.starts_with(['.', '$'])),
    }
}

/// The package of whoever wrote a class: `com.example` of `com.example.shop.Main`, and `shop` of `shop.web.Main`.
pub fn organisation(class: &str) -> String {
    let mut parts: Vec<_> = class.split('.').collect();
    parts.pop();
    parts.truncate(match parts[..] {
        [top, second, ..] if SHARED_DOMAINS.contains(&&*format!("{top}.{second}")) => 3,
        [top, second, ..] if top.len() == 2 && SECOND_LEVELS.contains(&second) => 3,
        [top, ..] if top.len() <= 3 => 2,
        _ => 1,
    });
    parts.join(".")
}

pub fn is_in_jdk(name: &str) -> bool {
    JDK.iter().any(|package| name.starts_with(package))
}

/// A `main` that calls another's is only a launcher.
fn packages_of_mains(profile: &Profile) -> Option<BTreeSet<String>> {
    let package = |Function { name, parameters, library }: &Function| {
        let can_start = library.is_empty() && (matches!(&**parameters, "" | "()") || parameters.ends_with("String[])"));
        name.strip_suffix(".main").filter(|_| can_start).map(organisation)
    };
    let packages: Vec<_> = profile.functions.iter().map(package).collect();
    let mut found: BTreeSet<_> = packages.iter().flatten().collect();
    if found.len() > 1 {
        let package = |function: FunctionId| packages[function as usize].as_ref();
        for stack in 0..profile.stacks.len() as StackId {
            let mut mains = profile.frames(stack).filter_map(|frame| package(frame.function));
            let innermost = mains.next();
            mains.filter(|&outer| Some(outer) != innermost).for_each(|launcher| _ = found.remove(launcher));
        }
    }
    // The JDK's tools are the program only if there is no other.
    if found.iter().any(|package| !is_in_jdk(package)) {
        found.retain(|package| !is_in_jdk(package));
    }
    (!found.is_empty()).then(|| found.into_iter().cloned().chain([UNNAMED_PACKAGE.into()]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_organisation_is_a_domain_of_its_own() {
        for (class, expected) in [
            ("com.example.shop.Main", "com.example"),
            ("org.apache.kafka.tools.Main", "org.apache.kafka"),
            ("io.github.ann.tool.Main", "io.github.ann"),
            ("uk.co.example.shop.Main", "uk.co.example"),
            ("shop.web.Main", "shop"),
            ("app.Main", "app"),
            ("Main", UNNAMED_PACKAGE),
        ] {
            assert_eq!(organisation(class), expected);
        }
    }

    #[test]
    fn a_package_holds_those_below_it_and_the_unnamed_one_holds_none() {
        let methods = ["a.b.C.run", "a.b.c.D.run", "a.bc.D.run", "C.run"];
        assert_eq!(methods.map(|method| is_in("a.b", method)), [true, true, false, false]);
        assert_eq!(methods.map(|method| is_in(UNNAMED_PACKAGE, method)), [false, false, false, true]);
    }
}
