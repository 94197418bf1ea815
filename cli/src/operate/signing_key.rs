//! `weir rotate-key`.

use weir_api::{ApiRequest, RotateKeyQuery, RotateKeyReply, Route};

use crate::client::Target;
use crate::exit::Failure;
use crate::output::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  weir rotate-key\n  weir rotate-key --revoke")]
pub struct Options {
    /// Also void every open lease, after a leak. Their estimates stand as the charge
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let query = RotateKeyQuery {
            revoke: self.revoke,
        };
        let reply = client
            .fetch(ApiRequest::new(Route::RotateKey).query(&query)?)
            .await?;
        let RotateKeyReply { key } = reply.parse()?;
        let open = if self.revoke {
            "are revoked"
        } else {
            "stay valid"
        };
        let line = format!("Leases are now signed with key {key}. Open leases {open}.");
        terminal::print_either(client.json, &reply.json()?, [line])
    }
}
