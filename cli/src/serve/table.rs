//! Finding the table to serve, and the settings to decide by.

use weir_limiter::Settings;
use weir_store::Store;

use crate::client::{Signer, Stack, table_name};
use crate::exit::Failure;

/// Each variable that the template sets on its functions from a parameter.
const PARAMETERS: [(&str, &str); 4] = [
    ("WEIR_DEFAULT_RATE", "DefaultRate"),
    ("WEIR_DEFAULT_CAPACITY", "DefaultCapacity"),
    ("WEIR_ON_UNAVAILABLE", "OnUnavailable"),
    ("WEIR_DEADLINE_MS", "DeadlineMs"),
];

#[derive(clap::Args)]
pub struct TableOptions {
    /// A deployed CloudFormation stack, whose table and parameters are used
    #[arg(long, env = "WEIR_STACK")]
    stack: Option<String>,
    /// The stack's table: its TableName output. It is never created
    #[arg(long, value_name = "NAME", env = "WEIR_TABLE")]
    table: Option<String>,
    /// The AWS profile to use
    #[arg(long)]
    profile: Option<String>,
    /// The table's AWS region [default: the profile's]
    #[arg(long)]
    region: Option<String>,
}

pub struct ServedTable {
    pub name: String,
    /// Empty if only the table was named.
    pub stack: String,
    pub store: Store,
    pub settings: Settings,
}

impl TableOptions {
    pub async fn find(&self) -> Result<ServedTable, Failure> {
        if self.stack.is_none() && self.table.is_none() {
            return Err(
                "name the table to serve, with --stack or --table. `weir dev` needs none".into(),
            );
        }
        let signer = Signer::load(self.profile.as_deref(), self.region.clone()).await?;
        let stack = match &self.stack {
            Some(name) => Some(Stack::describe(&signer, name).await?),
            None => None,
        };
        let name = table_name(stack.as_ref(), self.table.as_deref())?;
        let parameter = |variable: &str| {
            let (_, parameter) = PARAMETERS.iter().find(|(name, _)| *name == variable)?;
            stack.as_ref()?.parameter(parameter).map(String::from)
        };
        let settings = Settings::from_variables(|variable| {
            let set = std::env::var(variable).ok().filter(|text| !text.is_empty());
            set.or_else(|| parameter(variable))
        })?;
        Ok(ServedTable {
            // The configuration's provider renews credentials. The signer's own would expire.
            store: Store::new((&signer.config).into(), name),
            name: name.into(),
            stack: self.stack.clone().unwrap_or_default(),
            settings,
        })
    }
}
