//! A selection of bytes by class and by site, and for the bytes that are still held, their ages and their history.

use crate::census::{Census, LiveObject};
use crate::growth::{Point, Trend, trend};
use crate::model::{Amount, Frame, FunctionId, LineId, StackId};
use crate::own_code::{is_outside_jdk, own_functions};
use crate::selection::Selection;
use crate::tables::Profile;
use crate::totals::sum_by_key;
use rustc_hash::FxHashMap;

/// A history has at most one point more than this.
pub const HISTORY_STEPS: u64 = 20;
/// All of HotSpot's blocks pass through these, so only their callers tell what a block is for.
const WRAPPERS: [&str; 9] = [
    "os::malloc",
    "os::realloc",
    "os::strdup",
    "AllocateHeap",
    "ReallocateHeap",
    "Arena::Arena",
    "Arena::grow",
    "ChunkPool::allocate",
    "ChunkPool::allocate_chunk",
];

/// What was allocated, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The class, or the function that asked the C allocator for the block.
    pub subject: FunctionId,
    /// `None` for a stack without Java frames.
    pub method: Option<FunctionId>,
    pub line: Option<LineId>,
}

/// Finds the method that answers for an allocation.
pub struct SiteFinder<'a> {
    profile: &'a Profile,
    is_own: Vec<bool>,
}

impl<'a> SiteFinder<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, is_own: own_functions(profile) }
    }

    /// The innermost of the program's own methods, or else of a framework's, or else of the JDK's.
    pub fn method(&self, stack: StackId) -> Option<&'a Frame> {
        let java = || self.profile.frames(stack).filter(|frame| frame.kind.is_java());
        (java().find(|frame| self.is_own[frame.function as usize]))
            .or_else(|| java().find(|frame| is_outside_jdk(self.profile, frame)))
            .or_else(|| java().next())
    }

    fn site(&self, stack: StackId) -> Option<Site> {
        let (subject, frame) = (subject(self.profile, stack)?, self.method(stack));
        Some(Site { subject, method: frame.map(|it| it.function), line: frame.and_then(|it| it.line) })
    }
}

/// Largest first.
pub fn sites(selection: &Selection) -> Vec<(Site, Amount)> {
    let finder = SiteFinder::new(selection.profile);
    sum_by_key(selection.stacks().filter_map(|(stack, amount)| Some((finder.site(stack)?, amount))))
}

/// By [`Site::subject`], largest first.
pub fn subjects(selection: &Selection) -> Vec<(FunctionId, Amount)> {
    sum_by_key(selection.stacks().filter_map(|(stack, amount)| Some((subject(selection.profile, stack)?, amount))))
}

fn subject(profile: &Profile, stack: StackId) -> Option<FunctionId> {
    let is_wrapper = |name: &str| WRAPPERS.contains(&name) || name.contains("operator new");
    let functions = || profile.frames(stack).map(|frame| frame.function);
    functions().find(|&id| !is_wrapper(&profile.function(id).name)).or_else(|| functions().next())
}

/// What one site of one process still holds.
pub struct LiveSite {
    pub site: Site,
    pub pid: u32,
    pub amount: Amount,
    pub ages: Ages,
    /// Oldest first, within the selected times. A point has all that the site held then, whenever that was allocated.
    pub history: Vec<Point>,
    pub trend: Trend,
}

/// In nanoseconds, at the last census.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ages {
    pub youngest: u64,
    /// Half of the bytes are no older.
    pub median: u64,
    pub oldest: u64,
}

impl Ages {
    /// `objects` are youngest first.
    fn of(objects: &[&LiveObject], weight: u64) -> Option<Self> {
        let mut younger = 0;
        let median = objects.iter().find(|object| {
            younger += object.weight;
            younger >= weight.div_ceil(2)
        });
        Some(Self { youngest: objects.first()?.age, median: median?.age, oldest: objects.last()?.age })
    }
}

/// Largest first. Only `live` and `native-live` have any.
pub fn live_sites(selection: &Selection) -> Vec<LiveSite> {
    let (profile, finder) = (selection.profile, SiteFinder::new(selection.profile));
    let (times, origin) = (selection.filter.times(profile), profile.times.as_ref().map_or(0, |times| *times.start()));
    let mut sites_by_stack = FxHashMap::default();
    let mut site_of = |object: &LiveObject| {
        let site = || finder.site(object.stack).filter(|_| selection.keeps_stack(object.stack));
        sites_by_stack.entry(object.stack).or_insert_with(site).filter(|_| selection.keeps_thread(object.thread))
    };
    let mut found = Vec::new();
    for last in profile.last_censuses() {
        let censuses = spaced_censuses(selection, last.pid);
        let mut sites = FxHashMap::<Site, (Vec<&LiveObject>, Vec<Point>)>::default();
        for object in &last.objects {
            if let Some(site) = site_of(object) {
                let nothing = || censuses.iter().map(|&(time, _)| Point { time, bytes: 0 }).collect();
                sites.entry(site).or_insert_with(|| (Vec::new(), nothing())).0.push(object);
            }
        }
        for (place, (_, census)) in censuses.iter().enumerate() {
            for object in &census.objects {
                if let Some((_, history)) = site_of(object).and_then(|site| sites.get_mut(&site)) {
                    history[place].bytes += object.weight;
                }
            }
        }
        for (site, (mut objects, history)) in sites {
            let births: Vec<_> =
                objects.iter().map(|it| Point { time: last.time - it.age, bytes: it.weight }).collect();
            objects.retain(|object| times.contains(&(last.time - object.age)));
            objects.sort_by_key(|object| object.age);
            let amount = Amount { samples: objects.len() as u64, weight: objects.iter().map(|it| it.weight).sum() };
            if let Some(ages) = Ages::of(&objects, amount.weight) {
                let trend = trend(&history, &births, origin);
                found.push(LiveSite { site, pid: last.pid, amount, ages, history, trend });
            }
        }
    }
    found.sort_by_key(|it| (std::cmp::Reverse(it.amount.weight), it.site, it.pid));
    found
}

/// A few of a process's censuses, spread over the selected times, each with the time up to which it has looked.
fn spaced_censuses<'a>(selection: &Selection<'a>, pid: u32) -> Vec<(u64, &'a Census)> {
    let times = selection.filter.times(selection.profile);
    let of_process = selection.profile.censuses.iter().filter(|census| census.pid == pid);
    let dated = of_process.filter_map(|it| Some((it.examined_until.filter(|time| times.contains(time))?, it)));
    let mut all: Vec<_> = dated.collect();
    all.sort_by_key(|&(time, _)| time);
    let (Some(&(first, _)), Some(&(last, _))) = (all.first(), all.last()) else { return all };
    let steps = (0..=HISTORY_STEPS).map(|step| step_time(first, last, step));
    let mut spaced: Vec<_> = steps.map(|until| all[all.partition_point(|&(time, _)| time <= until) - 1]).collect();
    spaced.dedup_by_key(|&mut (time, _)| time);
    spaced
}

/// The time after so many of the [`HISTORY_STEPS`] from `first` to `last`.
pub fn step_time(first: u64, last: u64, step: u64) -> u64 {
    first + (u128::from(last - first) * u128::from(step) / u128::from(HISTORY_STEPS)) as u64
}
