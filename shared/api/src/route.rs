//! The one table of routes.

use serde::{Deserialize, Serialize};

/// Room for the longest lease: one with the most prices, and 512 quotas of which it drew on every credit.
const MAX_LEASE_BYTES: usize = 512 << 10;

/// The Lambda function that serves a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Acquire,
    Admin,
}

/// A kind of caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Decide,
    Read,
    Admin,
    /// Known by a JWT or an address, not by IAM.
    EndUser,
}

macro_rules! routes {
    ($($name:ident: $method:ident $path:literal, $function:ident, [$($grant:ident),+];)+) => {
        /// A method and a path.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Route {
            $($name),+
        }

        impl Route {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub fn method(self) -> &'static str {
                match self { $(Self::$name => stringify!($method)),+ }
            }

            /// The path's template, as API Gateway and OpenAPI write it.
            pub fn path(self) -> &'static str {
                match self { $(Self::$name => $path),+ }
            }

            pub fn function(self) -> Function {
                match self { $(Self::$name => Function::$function),+ }
            }

            /// Each grant that reaches the route.
            pub fn grants(self) -> &'static [Grant] {
                match self { $(Self::$name => &[$(Grant::$grant),+]),+ }
            }
        }
    };
}

routes! {
    Acquire:      POST   "/v1/{namespace}/acquire",    Acquire, [Decide, Admin];
    Check:        POST   "/v1/{namespace}/check",      Acquire, [Decide, Read, Admin];
    Settle:       POST   "/v1/{namespace}/settle",     Acquire, [Decide, Admin];
    Release:      POST   "/v1/{namespace}/release",    Acquire, [Decide, Admin];
    Renew:        POST   "/v1/{namespace}/renew",      Acquire, [Decide, Admin];
    Record:       POST   "/v1/{namespace}/record",     Acquire, [Decide, Admin];
    MeAcquire:    POST   "/v1/{namespace}/me/acquire", Acquire, [EndUser];
    MeCheck:      POST   "/v1/{namespace}/me/check",   Acquire, [EndUser];
    PutPolicy:    PUT    "/v1/{namespace}/policy",     Admin,   [Admin];
    GetPolicy:    GET    "/v1/{namespace}/policy",     Admin,   [Read, Admin];
    Usage:        GET    "/v1/{namespace}/usage",      Admin,   [Read, Admin];
    Bucket:       GET    "/v1/{namespace}/bucket",     Admin,   [Read, Admin];
    Balances:     GET    "/v1/{namespace}/balances",   Admin,   [Read, Admin];
    GetEntity:    GET    "/v1/{namespace}/entity",     Admin,   [Read, Admin];
    PutEntity:    PUT    "/v1/{namespace}/entity",     Admin,   [Admin];
    PatchEntity:  PATCH  "/v1/{namespace}/entity",     Admin,   [Admin];
    DeleteEntity: DELETE "/v1/{namespace}/entity",     Admin,   [Admin];
    Entities:     GET    "/v1/{namespace}/entities",   Admin,   [Read, Admin];
    Block:        POST   "/v1/{namespace}/block",      Admin,   [Admin];
    Unblock:      POST   "/v1/{namespace}/unblock",    Admin,   [Admin];
    Blocks:       GET    "/v1/{namespace}/blocks",     Admin,   [Read, Admin];
    Reset:        POST   "/v1/{namespace}/reset",      Admin,   [Admin];
    TopUp:        POST   "/v1/{namespace}/top-up",     Admin,   [Admin];
    Audit:        GET    "/v1/{namespace}/audit",      Admin,   [Read, Admin];
    Refusals:     GET    "/v1/{namespace}/refusals",   Admin,   [Read, Admin];
    Alerts:       GET    "/v1/{namespace}/alerts",     Admin,   [Read, Admin];
    RotateKey:    POST   "/v1/{namespace}/rotate-key", Admin,   [Admin];
    Namespaces:   GET    "/namespaces",                Admin,   [Read, Admin];
    Health:       GET    "/healthz",                   Admin,   [Read, Admin];
    OpenApi:      GET    "/openapi.json",              Admin,   [Read, Admin];
}

/// The query of a route that takes no parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

/// No route has a request's method and path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoRoute {
    /// The methods that the path has, if it is a route's.
    pub allowed: Vec<&'static str>,
}

impl Route {
    /// The route of a request, and its namespace as written: empty for a route outside any.
    pub fn find<'a>(method: &str, path: &'a str) -> Result<(Self, &'a str), NoRoute> {
        let mut allowed = vec![];
        for &route in Self::ALL {
            match route.namespace_in(path) {
                Some(namespace) if route.method() == method => return Ok((route, namespace)),
                Some(_) => allowed.push(route.method()),
                None => {}
            }
        }
        Err(NoRoute { allowed })
    }

    /// The path to call for this namespace.
    pub fn path_in(self, namespace: &str) -> String {
        self.path().replace("{namespace}", namespace)
    }

    /// API Gateway's name for the route, such as `POST /v1/{namespace}/acquire`.
    pub fn key(self) -> String {
        format!("{} {}", self.method(), self.path())
    }

    /// The route that has this [`key`](Self::key).
    pub fn from_key(key: &str) -> Option<Self> {
        let wanted = key.split_once(' ')?;
        Self::ALL
            .iter()
            .copied()
            .find(|route| (route.method(), route.path()) == wanted)
    }

    /// Whether the acquire function serves it.
    pub fn is_deciding(self) -> bool {
        self.function() == Function::Acquire
    }

    /// The largest body, in bytes.
    pub fn max_body(self) -> usize {
        match self {
            Self::PutPolicy => 4 << 20,
            _ => 64 << 10,
        }
    }

    /// Whether its body has a `lease`, which does not count toward [`max_body`](Self::max_body).
    pub fn takes_lease(self) -> bool {
        matches!(self, Self::Settle | Self::Release | Self::Renew)
    }

    /// How much of a body is worth reading.
    pub fn max_received(self) -> usize {
        self.max_body()
            + if self.takes_lease() {
                MAX_LEASE_BYTES
            } else {
                0
            }
    }

    fn namespace_in(self, path: &str) -> Option<&str> {
        let Some((before, after)) = self.path().split_once("{namespace}") else {
            return (path == self.path()).then_some("");
        };
        let namespace = path.strip_prefix(before)?.strip_suffix(after)?;
        (!namespace.is_empty() && !namespace.contains('/')).then_some(namespace)
    }
}
