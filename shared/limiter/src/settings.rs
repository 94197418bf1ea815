use std::{fmt::Display, str::FromStr, time::Duration};

use weir_rules::{Invalid, Namespace, OnUnavailable, Policy};

#[derive(Clone, Debug)]
pub struct Settings {
    /// The longest that a decision may take.
    pub deadline: Duration,
    /// What namespace `default` has until a policy is applied.
    pub default_policy: Policy,
    /// Used when the table is down before a namespace's policy was ever read, or the policy does not say.
    pub on_unavailable: OnUnavailable,
    /// Whether to react to the rate of traffic. Off, nothing backs off, advances, grows or shrinks.
    pub tuning: bool,
    /// Whether the policy's `prefetch` is heeded, as long as `tuning` is on. It takes a process that runs between calls.
    pub prefetch: bool,
    /// Makes the limiter's random choices repeatable. No two limiters on one table may share a seed.
    pub seed: Option<u64>,
}

impl Settings {
    /// What a namespace has until a policy is applied.
    pub fn policy_before_any(&self, namespace: &Namespace) -> Option<Policy> {
        (*namespace == Namespace::default()).then(|| self.default_policy.clone())
    }

    /// Reads `WEIR_DEADLINE_MS`, `WEIR_DEFAULT_RATE`, `WEIR_DEFAULT_CAPACITY` and `WEIR_ON_UNAVAILABLE`.
    pub fn from_env() -> Result<Self, Invalid> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// As [`Settings::from_env`], from any source of variables.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self, Invalid> {
        fn read<T: FromStr<Err: Display>>(
            variable: impl Fn(&str) -> Option<String>,
            name: &str,
            default: &str,
        ) -> Result<T, Invalid> {
            let text = variable(name)
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| default.into());
            text.parse()
                .map_err(|cause| Invalid(format!("{name}={text:?}: {cause}")))
        }
        let deadline: std::num::NonZeroU32 = read(&variable, "WEIR_DEADLINE_MS", "1000")?;
        let rate = read(&variable, "WEIR_DEFAULT_RATE", "0.5/s")?;
        let capacity = read(&variable, "WEIR_DEFAULT_CAPACITY", "10")?;
        Ok(Self {
            deadline: Duration::from_millis(deadline.get().into()),
            default_policy: Policy::deployment_default(rate, capacity)?,
            on_unavailable: read(&variable, "WEIR_ON_UNAVAILABLE", "block")?,
            tuning: true,
            // Lambda freezes a process once it has answered. That is a fact about the process, not a setting.
            prefetch: std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none(),
            seed: None,
        })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_variables(|_| None).expect("the built-in defaults are valid")
    }
}
