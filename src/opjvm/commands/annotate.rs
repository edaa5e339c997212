//! `opjvm annotate`

#[derive(clap::Args)]
pub struct Annotate {}

impl Annotate {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        todo!()
    }
}
