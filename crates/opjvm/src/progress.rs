//! A line of progress on standard error. indicatif draws it only on a terminal, and clears it when it is dropped.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::Duration;

pub fn spinner(message: &'static str) -> ProgressBar {
    start(ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})", message)
}

/// Its position is in milliseconds.
pub fn bar(message: &'static str, length: Duration) -> ProgressBar {
    let template = format!("{{msg}} [{{bar:30}}] {{elapsed}} of {}", humantime::format_duration(length));
    start(ProgressBar::new(length.as_millis() as u64), &template, message)
}

fn start(bar: ProgressBar, template: &str, message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = bar.with_style(style.progress_chars("=> ")).with_message(message).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
