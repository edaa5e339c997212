//! Tells the agent the BFD number of this machine's OProfile.

use crate::opjitconv;
use oprofile_jvmti::options::{Options, OutputKind};

/// `text` with `bfdarch=` added. `None` if the agent needs no such help, or the user has chosen a number.
pub fn with_bfd_arch(text: &str, options: &Options) -> Option<String> {
    let is_open_to_help = options.bfd_arch.is_none() && asks_for(options, OutputKind::Oprofile);
    let wanted = is_open_to_help.then(opjitconv::built_in_mismatch)??.wanted;
    Some(format!("{text}{}bfdarch={wanted}", if text.is_empty() { "" } else { "," }))
}

/// Whether a request may open this output.
pub fn asks_for(options: &Options, kind: OutputKind) -> bool {
    !options.stop && options.output.as_ref().is_none_or(|output| output.auto || output.named.contains(&kind))
}
