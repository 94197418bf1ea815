//! Addresses within the console.

use std::fmt;

/// A path and a query. It prints as an `href`.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub path: String,
    pub query: Vec<(String, String)>,
}

impl Link {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.into(),
            query: vec![],
        }
    }

    /// Sets a parameter, in place of any that has the name.
    pub fn with(&self, name: &str, value: impl fmt::Display) -> Self {
        let mut link = self.without(name);
        link.query.push((name.into(), value.to_string()));
        link
    }

    /// Sets a parameter or takes it away.
    pub fn with_some(&self, name: &str, value: Option<impl fmt::Display>) -> Self {
        value.map_or_else(|| self.without(name), |value| self.with(name, value))
    }

    pub fn without(&self, name: &str) -> Self {
        let mut link = self.clone();
        link.query.retain(|(other, _)| other != name);
        link
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if self.query.is_empty() {
            return Ok(());
        }
        let mut query = form_urlencoded::Serializer::new(String::new());
        write!(f, "?{}", query.extend_pairs(&self.query).finish())
    }
}
