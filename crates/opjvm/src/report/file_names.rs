//! Which format the name of an output file asks for.

use anyhow::{Result, bail};
use profile::escape::Untrusted;
use std::path::Path;

/// The endings of formats that no command writes. Text under such a name would only fail in another program.
const FOREIGN: &str = ".bz2 .cpuprofile .csv .dot .gif .gz .hprof .jpeg .jpg .nflxprofile .parquet .pb .pdf .pftrace \
                       .png .speedscope .speedscope.json .tsv .webp .xlsx .xml .xz .yaml .yml .zip .zst";

/// `describe` gives a format's name and its endings. A name that has no known ending gets the first format.
pub fn format_for<F>(
    file: Option<&Path>,
    formats: &'static [F],
    describe: fn(&'static F) -> (&'static str, &'static [&'static str]),
) -> Result<&'static F> {
    let path = file.unwrap_or("".as_ref());
    let name = path.to_string_lossy().to_lowercase();
    let own = formats.iter().find_map(|format| {
        describe(format).1.iter().find(|suffix| name.ends_with(*suffix)).map(|suffix| (format, suffix.len()))
    });
    // `diff` lacks most of the formats of `report`.
    let of_reports = super::FORMATS.iter().flat_map(|format| format.suffixes).filter(|it| it.starts_with('.'));
    let mut known = FOREIGN.split(' ').chain(of_reports.copied());
    if let Some(suffix) = known.find(|it| name.ends_with(it) && it.len() > own.map_or(0, |(_, length)| length)) {
        let names: Vec<_> = formats.iter().map(|format| describe(format).0).collect();
        bail!(
            "cannot write {}: there is no format for {suffix}; change the name, or give --format one of {}",
            Untrusted::path(path),
            names.join(", ")
        );
    }
    Ok(own.map_or(&formats[0], |(format, _)| format))
}
