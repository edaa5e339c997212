use super::*;

/// The JVM as it sees itself, and from outside its PID namespace.
const INSIDE: Task = Task { pid: 1, tid: 2 };
const OUTSIDE: Task = Task { pid: 901, tid: 902 };
const STACK: Range<u64> = 0x1000..0x2000;
const SP: Option<u64> = Some(0x1800);

/// Each record has `since`, `named`, whether it ends the thread, and the name. Times are in milliseconds.
/// All have the same id and stack. Another thread was there when the log began, at 10.
fn log(records: &[(u64, Range<u64>, bool, &str)]) -> ThreadNames {
    let mut names = ThreadNames::default();
    let mut add = |tid, stack, (since, named, has_ended, name): (u64, Range<u64>, bool, &str)| {
        let (since, named) = (since * MILLISECOND, named.start * MILLISECOND..named.end * MILLISECOND);
        names.add(Thread { pid: 1, tid, stack, since, named, has_ended, name });
    };
    add(7, 0x8000..0x20000, (10, 10..10, false, "other"));
    records.iter().for_each(|record| add(2, STACK, record.clone()));
    names
}

fn forked(time: u64) -> KernelThread {
    KernelThread::forked("java".into(), time * MILLISECOND)
}

/// `-` where the kernel's name stands.
fn sampled(names: &ThreadNames, task: Task, kernel: &mut KernelThread, times: &[u64]) -> String {
    let names = times.iter().map(|time| names.at(task, kernel, time * MILLISECOND, SP).unwrap_or("-".into()));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_id_or_a_stack_that_is_used_again_names_each_thread_from_its_fork_to_its_exit() {
    let names = log(&[(102, 102..102, false, "a"), (102, 102..104, true, "a"), (108, 108..108, false, "b")]);
    for task in [INSIDE, OUTSIDE] {
        assert_eq!(sampled(&names, task, &mut forked(100), &[101, 103, 105]), "a a a");
        assert_eq!(sampled(&names, task, &mut forked(106), &[107, 109, 9000]), "b b b");
    }
}

#[test]
fn ended_threads_and_old_names_are_forgotten_but_not_the_thread_that_a_native_one_last_was() {
    let mut names = log(&[
        (100, 100..100, false, "held"),
        (100, 100..110, true, "held"),
        (200, 200..200, true, "ended"),
        (300, 300..300, false, "end lost"),
        (400, 400..400, false, "first"),
        (400, 500..600, false, "second"),
        (400, 2000..2100, false, "third"),
    ]);
    let mut detached = forked(99);
    assert_eq!(sampled(&names, INSIDE, &mut detached, &[105]), "held");
    assert_eq!(names.forget_until(1000 * MILLISECOND, &detached.java.into_iter().collect()), 3);
    assert_eq!(names.threads.iter().map(|thread| thread.names.len()).sum::<usize>(), 4);
    assert_eq!(names.at(INSIDE, &mut detached, 1000 * MILLISECOND, Some(1)).unwrap(), "held");
    for task in [INSIDE, OUTSIDE] {
        assert_eq!(sampled(&names, task, &mut forked(399), &[1000, 2200]), "second third");
    }
}

#[test]
fn a_native_thread_does_not_get_the_name_of_an_earlier_or_a_later_one() {
    // The log has lost the end of the first.
    let names = log(&[(100, 100..100, false, "a"), (900, 900..900, false, "b"), (900, 900..901, true, "b")]);
    for task in [INSIDE, OUTSIDE] {
        assert_eq!(sampled(&names, task, &mut forked(110), &[111, 890]), "- -");
        assert_eq!(sampled(&names, task, &mut forked(0), &[5000]), "-", "the log is older than the recording");
    }
}

#[test]
fn only_the_stack_counts_outside_the_namespace() {
    let (names, mut kernel) = (log(&[(10, 10..10, false, "a")]), forked(0));
    let same_id = Task { tid: 2, ..OUTSIDE };
    let found = [None, Some(0xfff), Some(0x2000), Some(u64::MAX), Some(0x1fff), None, Some(0x3000)]
        .map(|sp| names.at(same_id, &mut kernel, 20 * MILLISECOND, sp).is_some());
    assert_eq!(found, [false, false, false, false, true, true, true]);
    assert_eq!(names.throughout(same_id), None);
}

#[test]
fn the_main_thread_has_its_name_while_it_sets_up_the_jvm() {
    let mut names = ThreadNames::default();
    for (since, name) in [(9000 * MILLISECOND, "main"), (9500 * MILLISECOND, AFTER_MAIN)] {
        let record = Thread { pid: 1, tid: 2, stack: STACK, since, named: since..since, has_ended: false, name };
        names.add(record);
    }
    assert_eq!(sampled(&names, OUTSIDE, &mut forked(1), &[2, 9400, 9600]), "main main DestroyJavaVM");
    assert_eq!(names.throughout(INSIDE).unwrap(), "main");
}

#[test]
fn the_kernel_dates_a_rename_and_knows_the_names_that_no_poll_saw() {
    let names = log(&[(100, 100..100, false, "order-service-http-a"), (100, 500..600, false, "order-service-http-b")]);
    let mut kernel = forked(99);
    let mut renamed = |name: &str, time: u64, times: &[u64]| {
        kernel.rename(name.into(), time * MILLISECOND);
        sampled(&names, INSIDE, &mut kernel, times).replace("order-service-http-", "")
    };
    assert_eq!(renamed("order-service-h", 101, &[490, 530, 570]), "a a a");
    assert_eq!(renamed("order-service-h", 571, &[572, 610]), "b b");
    assert_eq!(renamed("brief", 620, &[621]), "-");
    assert_eq!(renamed("order-service-h", 630, &[631]), "b");
    assert_eq!(renamed("set by prctl", 700, &[701, 1000]), "- b");
}

#[test]
fn without_the_kernel_a_rename_is_dated_to_a_start_or_a_waking_or_else_halfway() {
    let names = log(&[(100, 100..100, false, "Thread-0"), (100, 100..150, false, "a"), (100, 500..600, false, "b")]);
    assert_eq!(sampled(&names, INSIDE, &mut forked(98), &[99, 110, 490, 520, 549, 550]), "a a a a a b");
    assert_eq!(sampled(&names, INSIDE, &mut forked(98), &[200, 510, 511]), "a b b");
}

#[test]
fn records_may_come_out_of_order() {
    let names = log(&[(300, 300..300, false, "b"), (100, 100..110, true, "a"), (100, 100..105, false, "stale")]);
    assert_eq!(sampled(&names, OUTSIDE, &mut forked(99), &[104, 111]), "a a");
    assert_eq!(sampled(&names, OUTSIDE, &mut forked(299), &[301]), "b");
}

#[test]
fn samples_without_a_time_have_the_first_few_names_of_their_id() {
    let records: Vec<_> = (100..).zip(["a", "b", "a", "c", "d"]).map(|(at, name)| (at, at..at, false, name)).collect();
    assert_eq!(
        [1, 3, 5].map(|count| log(&records[..count]).throughout(INSIDE).unwrap()),
        ["a", "a | b", "a | b | c | …"]
    );
}
