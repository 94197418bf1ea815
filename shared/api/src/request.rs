//! One call to the API, before it has a server and a namespace.

use http::Request;
use http::header::CONTENT_TYPE;
use serde::Serialize;

use crate::{Route, header};

type Error = Box<dyn std::error::Error + Send + Sync>;

/// What the command, the console and a statement send.
#[derive(Clone)]
pub struct ApiRequest {
    pub route: Route,
    query: String,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl ApiRequest {
    pub fn new(route: Route) -> Self {
        Self {
            route,
            query: String::new(),
            headers: vec![],
            body: vec![],
        }
    }

    /// Adds to the query string.
    pub fn query(mut self, query: &impl Serialize) -> Result<Self, Error> {
        // In a signature's canonical query, a space is never a `+`.
        let added = serde_urlencoded::to_string(query)?.replace('+', "%20");
        if !self.query.is_empty() && !added.is_empty() {
            self.query.push('&');
        }
        self.query += &added;
        Ok(self)
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self, Error> {
        Ok(self.body(serde_json::to_vec(body)?))
    }

    pub fn body(self, body: Vec<u8>) -> Self {
        Self { body, ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn idempotency_key(mut self, key: Option<String>) -> Result<Self, Error> {
        if let Some(key) = key {
            if !key.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                return Err(
                    format!("Idempotency-Key takes only printable ASCII, not {key:?}").into(),
                );
            }
            self.headers.push((header::IDEMPOTENCY_KEY, key));
        }
        Ok(self)
    }

    pub fn if_revision(mut self, revision: Option<u64>) -> Self {
        if let Some(revision) = revision {
            self.headers
                .push((header::IF_MATCH, header::etag(revision)));
        }
        self
    }

    /// With an empty `base_url`, the URI is a path and a query.
    pub fn into_http(self, base_url: &str, namespace: &str) -> http::Result<Request<Vec<u8>>> {
        let mut url = format!("{base_url}{}", self.route.path_in(namespace));
        if !self.query.is_empty() {
            url = format!("{url}?{}", self.query);
        }
        let content_type = match self.route {
            // The gateway escapes a text body, which can take a large policy past what Lambda accepts.
            Route::PutPolicy => "application/octet-stream",
            _ => "application/json",
        };
        let mut request = Request::builder()
            .method(self.route.method())
            .uri(url)
            .header(CONTENT_TYPE, content_type);
        for (name, value) in self.headers {
            request = request.header(name, value);
        }
        request.body(self.body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_and_a_plus_in_a_query_stay_apart() -> Result<(), Error> {
        let request = ApiRequest::new(Route::Audit)
            .query(&[("entity", "a b+c")])?
            .query(&[("cursor", "x")])?
            .into_http("http://localhost", "shop")?;
        assert_eq!(
            request.uri(),
            "http://localhost/v1/shop/audit?entity=a%20b%2Bc&cursor=x"
        );
        Ok(())
    }
}
