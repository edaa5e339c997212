use super::*;
use crate::report::tests::memory::{allocated, held};
use profile::Filter;

/// The one profile of each request.
fn sent(profile: &Profile, max_size: usize) -> Vec<proto::Profile> {
    let (filter, resource) = (Filter::default(), Resource::default());
    let selection = Selection::new(profile, &filter);
    let decode = |request: Vec<u8>| {
        assert!(request.len() <= max_size + 1000, "{}", request.len());
        let data = proto::ProfilesData::decode(&request[..]).unwrap();
        proto::Profile::decode(&data.resource_profiles[0].scope_profiles[0].profiles[0][..]).unwrap()
    };
    requests(&selection, &resource, max_size).map(decode).collect()
}

fn total(profiles: &[proto::Profile]) -> u64 {
    profiles.iter().flat_map(|it| &it.samples).flat_map(|it| &it.values).sum::<i64>() as u64
}

#[test]
fn a_large_event_is_split_and_each_sample_is_sent_once() {
    let profile = allocated(EventType::ALLOC, [(1000, 32, 1 << 20); 3]);
    let profiles = sent(&profile, 10_000);
    assert!(profiles.len() >= 4);
    assert_eq!(total(&profiles), profile.total.weight);
}

#[test]
fn what_is_held_is_a_snapshot_at_the_last_census() {
    let profile = held(EventType::LIVE, Some(10));
    let profiles = sent(&profile, 1 << 20);
    assert_eq!((profiles[0].time_unix_nano, profiles[0].duration_nano), (10_000_000_000, 0));
    assert!(profiles[0].samples.iter().all(|it| it.values.len() == 1 && it.timestamps_unix_nano.is_empty()));
    assert_eq!(total(&profiles), profile.total.weight);
}

#[test]
fn no_samples_make_no_request() {
    assert!(sent(&held(EventType::LIVE, None), 1 << 20).is_empty());
}
