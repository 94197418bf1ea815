//! The API's own handlers, on a fresh table and a virtual clock.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderValue};
use serde::{Serialize, de::DeserializeOwned};
use weir_api::{Problem, Route, header};
use weir_control::{Apply, Control};
use weir_http::{Administering, Caller, Deciding, RoutedRequest};
use weir_limiter::{Limiter, Settings};
use weir_local::{Engine, ManualClock};
use weir_rules::{Document, Namespace, Time};

/// Why a scenario could not be run.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Rig {
    pub clock: Arc<ManualClock>,
    deciding: Deciding,
    administering: Administering,
}

pub(crate) struct Reply {
    pub problem: Option<Problem>,
    body: String,
}

impl Reply {
    pub fn read<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.body)
    }
}

impl Rig {
    pub async fn new(policy: &Document, start: Time) -> Result<Self, Error> {
        let store = Engine::memory().store().await?;
        let clock = Arc::new(ManualClock::new(start));
        // No answer may depend on chance, on the environment, or on how busy the machine is.
        let settings = Settings {
            deadline: Duration::from_secs(60),
            tuning: false,
            seed: Some(0),
            ..Settings::default()
        };
        // One limiter serves both sets of routes, so a change shows at once.
        let limiter = Arc::new(Limiter::new(store.clone(), clock.clone(), settings));
        Control::new(store, limiter.clone())
            .apply(&Namespace::default(), policy.clone(), Apply::default())
            .await
            .map_err(|error| format!("cannot apply the policy: {error}"))?;
        Ok(Self {
            clock,
            deciding: Deciding::new(limiter.clone()),
            administering: Administering::new(limiter),
        })
    }

    pub async fn post(
        &self,
        route: Route,
        body: &impl Serialize,
        key: Option<&HeaderValue>,
    ) -> Result<Reply, Error> {
        self.call(route, &(), serde_json::to_vec(body)?, key).await
    }

    pub async fn call(
        &self,
        route: Route,
        query: &impl Serialize,
        body: Vec<u8>,
        key: Option<&HeaderValue>,
    ) -> Result<Reply, Error> {
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            headers.insert(header::IDEMPOTENCY_KEY, key.clone());
        }
        let request = RoutedRequest {
            route,
            namespace: Namespace::default().to_string(),
            query: serde_urlencoded::to_string(query)?,
            headers,
            body,
            caller: Caller::default(),
        };
        let response = if route.is_deciding() {
            self.deciding.handle(request).await
        } else {
            self.administering.handle(request).await
        };
        let failed = !response.status().is_success();
        let body = response.into_body();
        Ok(Reply {
            problem: failed.then(|| serde_json::from_str(&body)).transpose()?,
            body,
        })
    }
}
