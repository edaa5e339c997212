//! What the summary takes for the program's own, and what it sets apart.

use super::example::{Example, example, function};
use crate::report::{json, text};
use profile::own_code::OwnCode;
use profile::{Amount, Entry, EventType, Kind, Sample, Thread};

/// Each stack is on a thread of its own, and has so many samples of a second. `#` marks a lock's class.
fn recorded(event: &str, own: &[&str], stacks: &[(&str, &str, u64)]) -> Example {
    let mut example = Example { places: Vec::new(), samples: Vec::new(), weights: [1_000_000_000; 2], ..example() };
    example.others.push(Entry::Event(EventType { name: event.into(), unit: EventType::NANOSECONDS.into() }));
    example.others.push(Entry::OwnPackages(own.iter().map(|&package| package.into()).collect()));
    // The example's second thread has the stacks, which the others then refer to.
    for (index, &(thread, stack, samples)) in (0..).zip(stacks) {
        let first = example.places.len() as u32;
        example.places.extend(stack.split(';').zip(1..).map(|(name, line)| {
            let wait = Kind::ALL.into_iter().find(|kind| name == format!("[{}]", kind.name()));
            let other = if name.contains('.') { Kind::C2 } else { Kind::Native };
            let kind = if name.starts_with('#') { Kind::Lock } else { wait.unwrap_or(other) };
            (kind, false, function(name.trim_start_matches('#'), ""), if kind.is_java() { line } else { 0 })
        }));
        example.samples.push((1, None, 1, (first..example.places.len() as u32).collect()));
        example.others.push(Entry::Thread(Thread { pid: 2, tid: 100 + index, name: thread.into() }));
        let amount = Amount { samples, weight: samples * 1_000_000_000 };
        example.others.push(Entry::Sample(Sample {
            thread: 2 + index,
            stack: 1 + index,
            time: None,
            amount,
            labels: 0,
        }));
    }
    example.filter.process = Some(2);
    example
}

fn assert_has(report: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(report.contains(part), "no {part:?} in\n{report}"));
}

#[test]
fn a_service_s_waits_are_under_its_own_methods_and_its_idle_threads_are_apart() {
    let pool = "lib.Source.get;lib.Pool.getConnection;lib.Bag.borrow;java.util.Queue.poll;[sleeping]";
    let example = recorded(
        EventType::WALL,
        &["shop"],
        &[
            ("http-80-exec-1", &format!("lib.Server.run;shop.Web.order;{pool}"), 6),
            ("http-80-exec-2", "lib.Server.run;shop.Web.slow;shop.Web.ask;java.lang.Thread.sleep;[sleeping]", 3),
            ("http-80-exec-3", "lib.Server.run;shop.Web.audit;#shop.Log;[waiting for a monitor]", 1),
            ("http-80-exec-10", "lib.Server.run;lib.Server.await;[sleeping]", 30),
            ("http-80-exec-11", "lib.ThreadPoolExecutor.getTask;#lib.Lock;[waiting for a lock]", 30),
            ("main", "shop.Web.main;java.net.ServerSocket.accept;[sleeping]", 10),
            ("VM Thread", "wait;[sleeping]", 15),
            ("opjvm-watch", "poll;[sleeping]", 5),
        ],
    );
    let expected = "
own code: shop (--own changes that)
idle:     70.0% waits for work: http-80-exec-* (2) 60.0%, main 10.0%
JVM:      20.0% is in its own threads: VM Thread 15.0%, opjvm 5.0%
The shares below are of the other 10.0%, 10 s.

 share  state                  own method, with all that it calls in libraries and the JDK
 60.0%  sleeping               shop.Web.order at B.java:2
          > Source.get > Pool.getConnection > Bag.borrow
 30.0%  sleeping               shop.Web.ask at B.java:3 > Thread.sleep, from Web.slow
 10.0%  waiting for a monitor  shop.Web.audit at B.java:2 on shop.Log

 total  the hottest path through the program's own methods
 60.0%  shop.Web.order

states:  sleeping 90.0%, waiting for a monitor 10.0%
threads: http-80-exec-* (3) 100.0%
";
    assert_has(&example.render(text::FORMAT), &[expected]);
    let hottest = &example.parsed(json::FORMAT)["methods"][0];
    assert_eq!((&hottest["name"], &hottest["self"]), (&"[sleeping]".into(), &69.into()));
}

#[test]
fn a_wait_that_may_be_for_a_resource_is_not_idle() {
    for stack in [
        "shop.Web.order;java.util.concurrent.ArrayBlockingQueue.take;[sleeping]",
        "shop.Web.order;lib.Client.poll;sun.nio.ch.SelectorImpl.select;[sleeping]",
        "lib.Server.run;lib.Log.write;#lib.Log;[waiting for a monitor]",
        "[incomplete];lib.Client.read;[sleeping]",
    ] {
        let report =
            recorded(EventType::WALL, &["shop"], &[("a", stack, 1), ("b", "shop.Web.run", 1)]).render(text::FORMAT);
        assert!(!report.contains("idle:"), "{report}");
    }
}

#[test]
fn each_lock_has_its_holders_by_the_delay_that_they_cause() {
    let stacks = [
        ("timer", "#shop.Prices;shop.Web.refresh;java.lang.Thread.sleep;[sleeping]", 6),
        ("worker-1", "#shop.Prices;shop.Web.add;java.util.Map.put", 2),
        ("worker-2", "#shop.Prices;[being handed over]", 1),
        ("worker-3", "#shop.Log;shop.Web.audit", 1),
    ];
    let expected = "
 share    delay  lock, and the own methods that held it while others waited
 90.0%    9.0 s  shop.Prices
 60.0%    6.0 s    sleeping in shop.Web.refresh at B.java:2 > Thread.sleep
 20.0%    2.0 s    running in shop.Web.add, mostly in Map.put
 10.0%    1.0 s    [being handed over]
 10.0%    1.0 s  shop.Log
 10.0%    1.0 s    running in shop.Web.audit

  self   total  mostly as  method, while it runs
 20.0%   20.0%  C2         java.util.Map.put
 10.0%   10.0%  C2         shop.Web.audit
";
    assert_has(&recorded(EventType::HOLDERS, &["shop"], &stacks).render(text::FORMAT), &[expected]);
}

#[test]
fn without_recorded_packages_the_innermost_main_tells() {
    let packages = |stacks: &[(&str, &str, u64)]| {
        let found = recorded(EventType::CPU, &[], stacks).with(|selection| OwnCode::of(selection.profile).packages);
        found.map(|packages| Vec::from_iter(packages).join(" ").trim().to_owned())
    };
    let launched = [("a", "org.boot.Launcher.main", 1), ("b", "org.boot.Launcher.main;com.shop.web.App.main", 1)];
    assert_eq!(packages(&launched).unwrap(), "com.shop");
    assert_eq!(packages(&[("a", "com.sun.tools.javac.Main.main", 1)]).unwrap(), "com.sun.tools");
    assert_eq!(packages(&[("a", "lib.Server.run", 1)]), None);
}
