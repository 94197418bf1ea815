//! Bearer tokens: who may call `weir serve`, and for what.

use http::{HeaderMap, HeaderValue, Response, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use weir_api::Grant;
use weir_http::problem;
use weir_rules::Namespace;

/// Nothing slows down guessing, so a secret must be too long for it.
const SHORTEST_SECRET: usize = 32;

/// Shorter than any secret, so that one in the wrong place cannot reach the audit.
const LONGEST_LABEL: usize = SHORTEST_SECRET - 1;

const GRANTS: [(&str, Grant); 3] = [
    ("decide", Grant::Decide),
    ("read", Grant::Read),
    ("admin", Grant::Admin),
];

/// At least one token. Only the secrets' hashes are kept.
pub struct Tokens(Vec<Token>);

struct Token {
    label: String,
    grant: Grant,
    namespace: Option<Namespace>,
    hash: [u8; 32],
}

/// Why a secret does not open a route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Denied {
    Missing,
    Unknown,
    /// The token is known, and this says what it lacks.
    Forbidden(String),
}

impl Tokens {
    /// Reads `LABEL GRANT[:NAMESPACE] SECRET`, one a line or with commas between. A `#` starts a comment.
    ///
    /// An error quotes nothing of `text`, since any word of it may be a secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut tokens: Vec<Token> = vec![];
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let entries = line.split_once('#').map_or(line, |(before, _)| before);
            for entry in entries.split(',').filter(|entry| !entry.trim().is_empty()) {
                let place = format!("token {}, on line {number}", tokens.len() + 1);
                let token = Token::parse(entry).map_err(|why| format!("{place}: {why}"))?;
                if tokens.iter().any(|earlier| earlier.hash == token.hash) {
                    return Err(format!("{place}: an earlier token has the same secret"));
                }
                tokens.push(token);
            }
        }
        if tokens.is_empty() {
            return Err("it holds no token".into());
        }
        Ok(Self(tokens))
    }

    /// The principal that the audit names, if `secret` has one of `grants` in `namespace`.
    /// That is empty for a route outside any, which a token for one namespace does not reach.
    pub fn authorize(
        &self,
        secret: Option<&[u8]>,
        grants: &[Grant],
        namespace: &str,
    ) -> Result<String, Denied> {
        let secret = secret.ok_or(Denied::Missing)?;
        let token = self.find(secret).ok_or(Denied::Unknown)?;
        let label = &token.label;
        if !grants.contains(&token.grant) {
            let wanted = GRANTS.iter().filter(|(_, grant)| grants.contains(grant));
            let wanted = Vec::from_iter(wanted.map(|(name, _)| *name)).join(" or ");
            return Err(Denied::Forbidden(format!(
                "this route needs the grant {wanted}, which token {label:?} lacks"
            )));
        }
        match &token.namespace {
            Some(own) if **own != *namespace => Err(Denied::Forbidden(format!(
                "token {label:?} is for one namespace, and this route is outside it"
            ))),
            _ => Ok(format!("token:{label}")),
        }
    }

    /// Compares hashes, which hides the secrets' lengths, and goes on past a match.
    fn find(&self, secret: &[u8]) -> Option<&Token> {
        let hash = Sha256::digest(secret);
        let mut found = None;
        for token in &self.0 {
            if bool::from(token.hash.ct_eq(&hash[..])) {
                found = Some(token);
            }
        }
        found
    }
}

impl Token {
    fn parse(entry: &str) -> Result<Self, String> {
        let [label, scope, secret] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("write it as LABEL GRANT SECRET, or LABEL GRANT:NAMESPACE SECRET".into());
        };
        if label.len() > LONGEST_LABEL || !is_made_of(label, "-._@") {
            return Err(format!(
                "a label has at most {LONGEST_LABEL} letters, digits and any of - . _ @"
            ));
        }
        if secret.len() < SHORTEST_SECRET || !is_made_of(secret, "-._~+/=") {
            return Err(format!(
                "a secret has at least {SHORTEST_SECRET} letters, digits and any of - . _ ~ + / =. \
                 `openssl rand -hex 32` makes one"
            ));
        }
        let mut scope = scope.splitn(2, ':');
        let grant = scope.next();
        let (_, grant) = GRANTS
            .into_iter()
            .find(|(name, _)| Some(*name) == grant)
            .ok_or("its grant must be decide, read or admin")?;
        let namespace = scope.next().map(str::parse).transpose();
        Ok(Self {
            label: label.into(),
            grant,
            namespace: namespace.map_err(|_| "what follows its grant is not a namespace's name")?,
            hash: Sha256::digest(secret).into(),
        })
    }
}

fn is_made_of(word: &str, marks: &str) -> bool {
    word.chars()
        .all(|char| char.is_ascii_alphanumeric() || marks.contains(char))
}

/// The secret in `Authorization: Bearer SECRET`, if there is exactly one such header.
pub(crate) fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let mut values = headers.get_all(header::AUTHORIZATION).iter();
    let (Some(value), None) = (values.next(), values.next()) else {
        return None;
    };
    let (scheme, secret) = value.as_bytes().split_at_checked("Bearer ".len())?;
    scheme
        .eq_ignore_ascii_case(b"Bearer ")
        .then(|| secret.trim_ascii())
}

impl From<Denied> for Response<String> {
    fn from(denied: Denied) -> Self {
        let detail = match denied {
            Denied::Missing => "this server needs a token, as `Authorization: Bearer SECRET`",
            Denied::Unknown => "this server does not know the token",
            Denied::Forbidden(detail) => return problem(403, "forbidden", &detail),
        };
        let mut response = problem(401, "unauthorized", detail);
        let challenge = HeaderValue::from_static("Bearer realm=\"weir\"");
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, challenge);
        response
    }
}
