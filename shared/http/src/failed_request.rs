//! The log line of a request that failed.

use weir_reply::Failure;

use crate::request::RoutedRequest;

/// What the log is told of a 500 or a 503.
pub(crate) struct FailedRequest {
    cause: String,
    pub status: u16,
    pub route: String,
    namespace: String,
    principal: Option<String>,
}

impl FailedRequest {
    pub fn of(request: &RoutedRequest, failure: &Failure) -> Self {
        Self {
            principal: request.caller.principal.clone(),
            ..Self::at(request.route.key(), &request.namespace, failure)
        }
    }

    pub fn at(route: String, namespace: &str, failure: &Failure) -> Self {
        Self {
            cause: format!("{:.1000}", failure.detail()),
            status: failure.status(),
            route,
            namespace: namespace.into(),
            principal: None,
        }
    }

    pub fn log_if_internal(&self) {
        if self.status == 500 {
            self.log();
        }
    }

    pub fn log(&self) {
        tracing::error!(
            event = "request-failed",
            cause = self.cause,
            status = self.status,
            route = self.route,
            namespace = self.namespace,
            principal = self.principal,
        );
    }
}

#[cfg(test)]
mod tests {
    use weir_api::Route;

    use super::*;

    #[test]
    fn the_log_gets_the_true_cause() {
        let request = RoutedRequest {
            route: Route::MeAcquire,
            namespace: "shop".into(),
            query: String::new(),
            headers: Default::default(),
            body: vec![],
            caller: Default::default(),
        };
        let failure = Failure::internal("no table\n\"weir\"").covered("sorry");
        let logged = FailedRequest::of(&request, &failure);
        assert_eq!(logged.cause, "no table\n\"weir\"");
        assert_eq!(logged.route, "POST /v1/{namespace}/me/acquire");
    }
}
