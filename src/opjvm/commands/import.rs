//! `opjvm import`

#[derive(clap::Args)]
pub struct Import {}

impl Import {
    pub fn run(self) -> anyhow::Result<std::process::ExitCode> {
        todo!()
    }
}
