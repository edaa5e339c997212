//! What the page is told of a comparison. It counts the shares itself, so that its table agrees with its graph.

use profile::Function;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// A sentence about the CPU time or the bytes of both sides.
    pub totals: Option<String>,
    /// Those for all threads come first.
    pub verdicts: Vec<Verdicts>,
    /// How many methods the table has, unless more have really changed.
    pub top: Option<usize>,
    pub is_by_total: bool,
}

/// For one choice of the threads that count.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdicts {
    pub has_idle: bool,
    pub has_jvm: bool,
    pub no_real_change: Option<String>,
    /// Those with a real change.
    pub methods: Vec<MethodVerdict>,
}

/// For a real change: the most that noise would explain, in points or bytes, with the change's sign.
#[derive(Serialize)]
pub struct MethodVerdict {
    #[serde(flatten)]
    pub function: Function,
    #[serde(rename = "self")]
    pub own: Option<f64>,
    pub total: Option<f64>,
}
