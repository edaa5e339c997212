//! The kinds of frame that a reader tells apart, with their names and colours.

use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

macro_rules! kinds {
    ($($kind:ident: $name:literal, $tier:literal, $rgb:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(from = "u32")]
        pub enum Kind {
            $($kind),*
        }

        impl Kind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// Its row in the table of tiers. Inlined code counts for the compilation that holds it.
            pub fn tier(self) -> &'static str {
                [$($tier),*][self as usize]
            }

            pub fn rgb(self) -> u32 {
                [$($rgb),*][self as usize]
            }
        }
    };
}

// `samples.bin` stores a kind as its place in this list, so a new one goes at the end.
// Java is in cool colours, paler where it is inlined, and what runs it is in warm ones.
kinds! {
    C2: "C2", "c2", 0x57c765;
    InlinedInC2: "C2 inlined", "c2", 0xb0ecb4;
    C1: "C1", "c1", 0x6cb0f0;
    InlinedInC1: "C1 inlined", "c1", 0xbcdcfa;
    Jvmci: "JVMCI", "jvmci", 0x3fc4b4;
    InlinedInJvmci: "JVMCI inlined", "jvmci", 0xa6e9e0;
    OtherJava: "other Java", "java", 0xa9bf5a;
    InlinedInOther: "other inlined", "java", 0xd9e6a8;
    Interpreter: "interpreter", "interpreter", 0xc9a2ee;
    Stub: "stub", "stub", 0xcfae8c;
    Jvm: "JVM", "jvm", 0xf0d655;
    Native: "native", "native", 0xf28b82;
    Kernel: "kernel", "kernel", 0xf7a23e;
    Unknown: "unknown", "unknown", 0xc4c4c4;
    Sleep: "sleeping", "sleeping", 0xdde3ea;
    MonitorWait: "waiting for a monitor", "monitor-wait", 0xe873b5;
    LockWait: "waiting for a lock", "lock-wait", 0xf5b3d7;
    Paused: "paused by the collector", "paused", 0xd9534f;
    JvmWait: "waiting for the JVM", "jvm-wait", 0xf7e9a8;
    CpuWait: "waiting for a CPU", "cpu-wait", 0x8f9bb3;
    Class: "allocated class", "class", 0x7fd6e8;
    Lock: "lock", "lock", 0xf0a0e8;
}

impl Kind {
    /// Such a frame is the innermost of a thread that is not running.
    pub fn is_wait(self) -> bool {
        matches!(self, Self::Sleep | Self::MonitorWait | Self::LockWait | Self::Paused | Self::JvmWait | Self::CpuWait)
    }

    pub fn is_java(self) -> bool {
        self as usize <= Self::Interpreter as usize
    }

    pub fn is_inlined(self) -> bool {
        matches!(self, Self::InlinedInC1 | Self::InlinedInC2 | Self::InlinedInJvmci | Self::InlinedInOther)
    }
}

/// A kind that a later release has added reads as unknown.
impl From<u32> for Kind {
    fn from(number: u32) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or(Self::Unknown)
    }
}

/// Samples by kind of frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mix([u64; Kind::ALL.len()]);

impl Mix {
    pub fn add(&mut self, kind: Kind, samples: u64) {
        self.0[kind as usize] += samples;
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The kinds that have samples, largest first.
    pub fn parts(&self) -> Vec<(Kind, u64)> {
        let mut parts: Vec<_> = Kind::ALL.into_iter().zip(self.0).filter(|&(_, samples)| samples > 0).collect();
        parts.sort_by_key(|&(_, samples)| Reverse(samples));
        parts
    }

    pub fn largest(&self) -> Kind {
        self.parts().first().map_or(Kind::Unknown, |&(kind, _)| kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_keep_their_numbers_and_have_colours_of_their_own() {
        let stored = "C2,C2 inlined,C1,C1 inlined,JVMCI,JVMCI inlined,other Java,other inlined,interpreter,stub,JVM,\
                      native,kernel,unknown";
        assert!(Kind::ALL.map(Kind::name).join(",").starts_with(stored));
        assert_eq!(postcard::from_bytes(&[99]), Ok(Kind::Unknown));
        for kind in Kind::ALL {
            assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&kind).unwrap()), Ok(kind));
            assert_eq!(Kind::ALL.iter().filter(|other| other.rgb() == kind.rgb()).count(), 1);
        }
    }
}
