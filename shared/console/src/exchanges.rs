//! What the playground has sent and been answered. It is kept here so that looking again never sends again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weir_api::{AcquireBody, ReleaseBody, Route, SettleBody};
use weir_rules::{Namespace, Time};

use crate::api::Reply;

pub const MAX_KEPT: usize = 20;

pub enum Sent {
    /// An acquire, a check or a record.
    Request(Route, AcquireBody),
    Settle(SettleBody),
    Release(ReleaseBody),
}

/// One call, sent once or more.
pub struct Exchange {
    pub number: u64,
    pub namespace: Namespace,
    pub at: Time,
    pub sent: Sent,
    pub replies: Vec<Reply>,
}

pub struct Exchanges {
    /// Where a program of the user's would send them.
    pub url: String,
    /// Newest first.
    kept: Mutex<VecDeque<Arc<Exchange>>>,
}

impl Sent {
    pub fn route(&self) -> Route {
        match self {
            Self::Request(route, _) => *route,
            Self::Settle(_) => Route::Settle,
            Self::Release(_) => Route::Release,
        }
    }

    /// The last part of the route's path, which is also the clients' method.
    pub fn name(&self) -> &'static str {
        self.route().path().rsplit('/').next().unwrap_or_default()
    }

    pub fn body(&self) -> String {
        let json = match self {
            Self::Request(_, body) => serde_json::to_string(body),
            Self::Settle(body) => serde_json::to_string(body),
            Self::Release(body) => serde_json::to_string(body),
        };
        json.unwrap_or_default()
    }
}

impl Exchanges {
    pub fn new(url: String) -> Self {
        Self {
            url,
            kept: Mutex::default(),
        }
    }

    /// Gives its number.
    pub fn add(&self, namespace: Namespace, at: Time, sent: Sent, replies: Vec<Reply>) -> u64 {
        let mut kept = self.kept();
        let number = kept.front().map_or(1, |newest| newest.number + 1);
        kept.push_front(Arc::new(Exchange {
            number,
            namespace,
            at,
            sent,
            replies,
        }));
        kept.truncate(MAX_KEPT);
        number
    }

    /// Newest first.
    pub fn of(&self, namespace: &Namespace) -> Vec<Arc<Exchange>> {
        let mut all = Vec::from(self.kept().clone());
        all.retain(|exchange| exchange.namespace == *namespace);
        all
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<Arc<Exchange>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
