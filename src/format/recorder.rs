//! What the agent and `opjvm record` say to each other. `docs/formats.md` has the steps.
//!
//! The agent calls, and sends a [`Hello`]. The recorder answers with an [`Order`] and its descriptors. From then on
//! the agent sends the lines of a reply, one in each packet.

use super::cursor::Cursor;
use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;

/// The tool looks for this text in a library, to tell that it has the option.
pub const OPTION_HELP: &str = "for opjvm record's own use: serve that recording until it ends";
const VERSION: u64 = 1;

/// The value of `recorder=`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Part of the abstract socket's name, which every user can see and take.
    pub number: u64,
    pub agent_password: u64,
    pub recorder_password: u64,
    /// A socket in the file system, for a JVM in another network namespace.
    pub path: Option<PathBuf>,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(4, ':');
        let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
        let (number, agent_password, recorder_password) = (number()?, number()?, number()?);
        Some(Self { number, agent_password, recorder_password, path: parts.next().map(PathBuf::from) })
    }

    pub fn socket_name(&self) -> String {
        format!(".opjvm-{:016x}", self.number)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:x}:{:x}:{:x}", self.number, self.agent_password, self.recorder_password)?;
        self.path.iter().try_for_each(|path| write!(out, ":{}", path.display()))
    }
}

pub struct Hello {
    pub password: u64,
}

impl Hello {
    pub fn encode(&self) -> Vec<u8> {
        [self.password, VERSION].map(u64::to_ne_bytes).concat()
    }

    pub fn decode(packet: &[u8]) -> Option<Self> {
        Some(Self { password: Cursor(packet).u64()? })
    }
}

/// It comes with a file for the code log, and if it has a timer, with the memory for that one's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub password: u64,
    pub timer: Option<TimerOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerOrder {
    pub clock: Clock,
    /// The nanoseconds that one sample stands for.
    pub interval: NonZeroU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Samples the running threads, at one in `stride` of the kernel's ticks.
    Cpu {
        stride: NonZeroU64,
    },
    Wall,
}

impl Order {
    pub fn encode(&self) -> Vec<u8> {
        let [clock, interval, stride] = match self.timer {
            None => [0; 3],
            Some(TimerOrder { clock: Clock::Cpu { stride }, interval }) => [1, interval.get(), stride.get()],
            Some(TimerOrder { clock: Clock::Wall, interval }) => [2, interval.get(), 0],
        };
        [self.password, clock, interval, stride].map(u64::to_ne_bytes).concat()
    }

    pub fn decode(packet: &[u8]) -> Option<Self> {
        let mut words = Cursor(packet);
        let (password, clock, interval, stride) = (words.u64()?, words.u64()?, words.u64()?, words.u64()?);
        let clock = match clock {
            0 => return Some(Self { password, timer: None }),
            1 => Clock::Cpu { stride: NonZeroU64::new(stride)? },
            2 => Clock::Wall,
            _ => return None,
        };
        Some(Self { password, timer: Some(TimerOrder { clock, interval: NonZeroU64::new(interval)? }) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_with_any_path() {
        for path in [None, Some("/a:b/c d".into())] {
            let address = Address { number: 0, agent_password: 1, recorder_password: u64::MAX, path };
            assert_eq!(Address::parse(&address.to_string()), Some(address));
        }
        assert_eq!(["", "1:2", "1:2:x"].map(Address::parse), [None, None, None]);
    }

    #[test]
    fn an_order_reads_back_whole_or_not_at_all() {
        let timer = |clock| Some(TimerOrder { clock, interval: NonZeroU64::MAX });
        for timer in [None, timer(Clock::Wall), timer(Clock::Cpu { stride: NonZeroU64::MIN })] {
            let order = Order { password: 7, timer };
            assert_eq!([32, 31].map(|size| Order::decode(&order.encode()[..size])), [Some(order), None]);
        }
    }
}
