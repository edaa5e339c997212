use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const SETTINGS: &[&str] = &[
    "debug",
    "debug=off",
    "help=1",
    "names=dotted",
    "names=jvm",
    "opagent=builtin",
    "when=profiling",
    "limit=64m",
    "stop",
];

fn attach(base: &Options, text: &str) -> Result<Options, OptionError> {
    base.amended(text.as_bytes(), Occasion::Attach)
}

proptest! {
    #![proptest_config(crate::testing::seeded::config())]

    #[test]
    fn case_spaces_and_empty_items_change_nothing(items in vec((select(SETTINGS), any::<bool>(), "[ \t]{0,2}", ",{1,3}"), 0..6)) {
        let plain = items.iter().map(|item| item.0).collect::<Vec<_>>().join(",");
        let untidy: String = items.iter().map(|(item, upper, space, commas)| {
            let item = if *upper { item.to_uppercase() } else { item.to_string() };
            format!("{space}{}{space}{commas}", item.replace('=', &format!("{space}={space}")))
        }).collect();
        prop_assert_eq!(attach(&Options::default(), &untidy), Ok(attach(&Options::default(), &plain).unwrap()));
    }

    #[test]
    fn any_text_is_accepted_or_refused_for_something_that_it_holds(
        parts in vec(prop_oneof![select(OPTIONS.iter().map(|o| o.key.to_owned()).collect::<Vec<_>>()), "[=, ]", "[0-9.]{1,22}[kmgé]?", ".{0,4}"], 0..8),
    ) {
        let text = parts.concat();
        match attach(&Options::default(), &text) {
            Ok(options) => prop_assert_eq!(attach(&options, &text), Ok(options)),
            Err(OptionError::Unknown { key: culprit, .. } | OptionError::BadValue { value: culprit, .. }) => prop_assert!(text.contains(&culprit)),
            Err(OptionError::NoValue { key, .. } | OptionError::CutByJcmd { key, .. }) => prop_assert!(text.to_lowercase().contains(key)),
            Err(other) => prop_assert!(false, "{other}"),
        }
    }
}
