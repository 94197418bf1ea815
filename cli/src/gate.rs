//! `--gate`, which `weir dev` and `weir serve` share.

use std::path::PathBuf;

use weir_server::Gate;

use crate::exit::Failure;

#[derive(clap::Args)]
pub struct GateFile {
    /// Answer a proxy's auth sub-requests under /gate/, as this YAML file says
    #[arg(long, value_name = "FILE")]
    gate: Option<PathBuf>,
}

impl GateFile {
    pub fn read(&self) -> Result<Option<Gate>, Failure> {
        let Some(path) = &self.gate else {
            return Ok(None);
        };
        let bytes =
            std::fs::read(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
        let gate = Gate::read(&bytes)
            .map_err(|mistakes| format!("{path:?} is not a valid gate config:\n{mistakes}"))?;
        Ok(Some(gate))
    }
}
