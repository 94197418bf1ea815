use http::{HeaderMap, Response};
use serde_json::Value;

/// An HTTP reply. Index it for a field of its body: `reply["allowed"]`.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub json: Value,
    /// The body as it was sent. In `json`, a number with a fraction has become a float.
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.json);
        self
    }

    /// Also checks what every problem has in common.
    #[track_caller]
    pub fn expect_problem(self, status: u16, code: &str) -> Self {
        assert_eq!(
            (self.status, self["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.json
        );
        assert_eq!(
            self.header("content-type"),
            Some("application/problem+json")
        );
        assert_eq!(self["status"], status);
        assert!(
            ["type", "title", "detail"]
                .iter()
                .all(|field| self[field].is_string()),
            "{}",
            self.json
        );
        self
    }

    /// Checks that a problem's detail holds these words.
    #[track_caller]
    pub fn naming(self, words: &str) -> Self {
        assert!(
            self["detail"].as_str().unwrap_or_default().contains(words),
            "no {words:?} in {}",
            self.json
        );
        self
    }

    /// Checks that the body holds this text, digit for digit.
    #[track_caller]
    pub fn holding(self, text: &str) -> Self {
        assert!(self.text.contains(text), "no {text} in {}", self.text);
        self
    }

    /// The first of its `limits` with this name.
    #[track_caller]
    pub fn limit(&self, name: &str) -> &Value {
        let mut limits = self["limits"].as_array().into_iter().flatten();
        let Some(limit) = limits.find(|limit| limit["name"] == name) else {
            panic!("no limit {name} in {}", self.text)
        };
        limit
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .get(name)
            .map(|value| value.to_str().expect("headers are ASCII"))
    }
}

impl From<Response<String>> for Reply {
    fn from(response: Response<String>) -> Self {
        let (head, body) = response.into_parts();
        let json = serde_json::from_str(&body).expect("every body is JSON");
        Self {
            status: head.status.as_u16(),
            headers: head.headers,
            json,
            text: body,
        }
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.json[field]
    }
}
