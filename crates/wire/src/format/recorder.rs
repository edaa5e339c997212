//! What the agent and `opjvm record` say to each other. `docs/formats.md` has the steps.
//!
//! The agent calls, and sends a [`Hello`]. The recorder answers with an [`Order`] and its descriptors. From then on
//! the agent sends the lines of a reply, one in each packet. If that order had no timer, a second may bring one.
//!
//! An [`Address`] is public, since the JVM prints it. The recorder learns from the kernel who calls. The agent cannot,
//! because a user namespace hides the recorder's ids, so it asks for the [`Secret`] from which the address was made.

use super::cursor::Cursor;
use sha2::{Digest, Sha256};
use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;

/// Random bytes, which a recorder tells only the agents that it admits.
pub type Secret = [u8; 16];

/// The value of `recorder=`. Its three words are the start of the secret's SHA-256.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Part of the abstract socket's name, which every user can see and take.
    pub number: u64,
    /// The first words of the two packets.
    hello_tag: u64,
    order_tag: u64,
    /// A socket in the file system, for a JVM in another network namespace.
    pub path: Option<PathBuf>,
}

impl Address {
    pub fn of(secret: &Secret) -> Self {
        let digest = Sha256::digest(secret);
        let word = |index: usize| u64::from_be_bytes(std::array::from_fn(|byte| digest[8 * index + byte]));
        Self { number: word(0), hello_tag: word(1), order_tag: word(2), path: None }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(4, ':');
        let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
        let (number, hello_tag, order_tag) = (number()?, number()?, number()?);
        Some(Self { number, hello_tag, order_tag, path: parts.next().map(PathBuf::from) })
    }

    pub fn socket_name(&self) -> String {
        format!(".opjvm-{:016x}", self.number)
    }

    fn is_made_from(&self, secret: &Secret) -> bool {
        *self == Self { path: self.path.clone(), ..Self::of(secret) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:x}:{:x}:{:x}", self.number, self.hello_tag, self.order_tag)?;
        self.path.iter().try_for_each(|path| write!(out, ":{}", path.display()))
    }
}

pub struct Hello {
    pub version: u64,
}

impl Hello {
    pub fn encode(&self, address: &Address) -> Vec<u8> {
        [address.hello_tag, self.version].map(u64::to_ne_bytes).concat()
    }

    /// `None` unless it is meant for this address.
    pub fn decode(packet: &[u8], address: &Address) -> Option<Self> {
        let mut words = Cursor(packet);
        words.u64().filter(|&tag| tag == address.hello_tag)?;
        Some(Self { version: words.u64()? })
    }
}

/// The first comes with a file for the code log. One that asks for samples comes with the ring for them, which is the
/// same each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub timer: Option<TimerOrder>,
    /// For each [`Allocator`](super::samples::Allocator).
    pub allocations: [Option<AllocationOrder>; 2],
    /// From this offset on, the recorder punches a hole in the code log as far as it has read. `None` if the log stays whole.
    pub log_released_from: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocationOrder {
    /// The bytes that a sample of a small allocation stands for.
    pub interval: NonZeroU64,
    /// The interval grows while it would give more samples a second than this.
    pub max_rate: NonZeroU64,
    /// Whether censuses are to tell which samples are still there.
    pub is_tracked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerOrder {
    pub clock: Clock,
    /// The nanoseconds that one sample stands for.
    pub interval: NonZeroU64,
    /// The same for a sample of a running thread.
    pub running_interval: NonZeroU64,
    /// The nanoseconds of CPU time after which a thread's timer expires. The kernel looks at it only at its ticks.
    pub timer_period: NonZeroU64,
    /// Whether a thread is signalled for its time in the kernel too.
    pub counts_system_time: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Cpu = 1,
    Wall = 2,
}

impl Order {
    pub fn has_allocations(&self) -> bool {
        self.allocations.iter().any(Option::is_some)
    }

    pub fn encode(&self, secret: &Secret) -> Vec<u8> {
        let timer = self.timer.map_or([0; 5], |it| {
            let [interval, running, period] = [it.interval, it.running_interval, it.timer_period].map(NonZeroU64::get);
            [it.clock as u64, interval, running, period, it.counts_system_time.into()]
        });
        let allocations = self
            .allocations
            .into_iter()
            .flat_map(|order| order.map_or([0; 3], |it| [it.interval.get(), it.max_rate.get(), it.is_tracked.into()]));
        let words = [Address::of(secret).order_tag].into_iter().chain(timer).chain(allocations);
        let words = words.chain([self.log_released_from.unwrap_or(u64::MAX)]);
        words.flat_map(u64::to_ne_bytes).chain(*secret).collect()
    }

    /// `None` unless it comes from the recorder that made this address.
    pub fn decode(packet: &[u8], address: &Address) -> Option<Self> {
        let mut words = Cursor(packet);
        let (tag, clock, times) = (words.u64()?, words.u64()?, [words.u64()?, words.u64()?, words.u64()?]);
        let counts_system_time = words.u64()? != 0;
        let mut allocation = || {
            let (interval, max_rate, is_tracked) = (words.u64()?, NonZeroU64::new(words.u64()?), words.u64()? != 0);
            Some(NonZeroU64::new(interval).zip(max_rate).map(|(interval, max_rate)| AllocationOrder {
                interval,
                max_rate,
                is_tracked,
            }))
        };
        let allocations = [allocation()?, allocation()?];
        let log_released_from = Some(words.u64()?).filter(|&offset| offset != u64::MAX);
        if tag != address.order_tag || !address.is_made_from(words.0.first_chunk()?) {
            return None;
        }
        let clock = match clock {
            0 => return Some(Self { timer: None, allocations, log_released_from }),
            1 => Clock::Cpu,
            2 => Clock::Wall,
            _ => return None,
        };
        let [Some(interval), Some(running_interval), Some(timer_period)] = times.map(NonZeroU64::new) else {
            return None;
        };
        let timer = Some(TimerOrder { clock, interval, running_interval, timer_period, counts_system_time });
        Some(Self { timer, allocations, log_released_from })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: Secret = [7; 16];

    #[test]
    fn an_address_reads_back_with_any_path() {
        for path in [None, Some("/a:b/c d".into())] {
            let address = Address { path, ..Address::of(&SECRET) };
            assert!(address.is_made_from(&SECRET));
            assert_eq!(Address::parse(&address.to_string()), Some(address));
        }
        assert_eq!(["", "1:2", "1:2:x"].map(Address::parse), [None, None, None]);
    }

    #[test]
    fn an_order_reads_back_whole_or_not_at_all() {
        let timer = |clock| {
            Some(TimerOrder {
                clock,
                interval: NonZeroU64::MAX,
                running_interval: NonZeroU64::MIN,
                timer_period: NonZeroU64::new(5).unwrap(),
                counts_system_time: true,
            })
        };
        for (timer, log_released_from) in [(None, None), (timer(Clock::Wall), Some(0)), (timer(Clock::Cpu), Some(9))] {
            let malloc = AllocationOrder { interval: NonZeroU64::MAX, max_rate: NonZeroU64::MIN, is_tracked: true };
            let (order, address) =
                (Order { timer, allocations: [None, Some(malloc)], log_released_from }, Address::of(&SECRET));
            let packet = order.encode(&SECRET);
            assert_eq!([120, 119].map(|size| Order::decode(&packet[..size], &address)), [Some(order), None]);
        }
    }

    #[test]
    fn an_order_with_the_right_tag_and_another_secret_is_refused() {
        let mut packet = Order::default().encode(&SECRET);
        packet[119] ^= 1;
        assert_eq!(Order::decode(&packet, &Address::of(&SECRET)), None);
    }
}
