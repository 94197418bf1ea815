//! One request for a page, with all that the page may use.

use std::{borrow::Borrow, fmt::Display, str::FromStr, sync::LazyLock};

use serde::{Serialize, de::DeserializeOwned};
use weir_api::{ApiRequest, Route};
use weir_rules::{Namespace, Time, Zone};

use crate::api::{Api, Call};
use crate::exchanges::Exchanges;
use crate::failure::{Failure, Outcome};
use crate::format;
use crate::frame::{Frame, Host};
use crate::link::Link;
use crate::once::Forms;
use crate::response;

/// The parameter that names the form whose notice to show.
pub const DONE: &str = "done";
/// The field that holds a form's one-time id.
pub const FORM_ID: &str = "form_id";
/// The field by which a review goes back to its form.
pub const GO_BACK: &str = "form_back";

/// A template that extends `base.html` has a field `visit: &Visit`.
pub struct Visit<'a> {
    pub namespace: Namespace,
    pub zone: Zone,
    /// By Weir's clock.
    pub now: Time,
    /// False with the read grant alone.
    pub may_change: bool,
    pub is_post: bool,
    pub host: &'a Host,
    pub namespaces: Vec<Namespace>,
    /// What the change that led here did.
    pub notice: Option<String>,
    pub forms: &'a Forms,
    pub exchanges: &'a Exchanges,
    api: &'a dyn Api,
    here: Link,
    fields: Vec<(String, String)>,
}

impl<'a> Visit<'a> {
    /// A namespace or zone that cannot be read gives way to the default, so that there is a frame to say so in.
    pub async fn begin(
        api: &'a dyn Api,
        host: &'a Host,
        forms: &'a Forms,
        exchanges: &'a Exchanges,
        mut here: Link,
        fields: Option<Vec<(String, String)>>,
    ) -> (Self, Option<Failure>) {
        here.query.retain(|(_, value)| !value.is_empty());
        let namespace = parsed::<Namespace>(&here, "ns");
        let zone = parsed::<Zone>(&here, "tz");
        let mut mistake = None;
        for (name, failure) in [
            ("tz", zone.as_ref().err()),
            ("ns", namespace.as_ref().err()),
        ] {
            if let Some(failure) = failure {
                here = here.without(name);
                mistake = Some(failure.clone());
            }
        }
        let namespace = namespace.ok().flatten().unwrap_or_default();
        let frame = Frame::gather(api, host, &namespace).await;
        let visit = Self {
            namespace,
            zone: zone.ok().flatten().unwrap_or_default(),
            now: frame.now,
            may_change: frame.may_change,
            is_post: fields.is_some(),
            host,
            namespaces: frame.namespaces,
            notice: value_of(&here.query, DONE).and_then(|id| forms.notice(id)),
            forms,
            exchanges,
            api,
            here: here.without(DONE),
            fields: fields.unwrap_or_default(),
        };
        (visit, mistake)
    }

    /// Such as `/customer/top-up`.
    pub fn path(&self) -> &str {
        &self.here.path
    }

    /// The path's first part, such as `customer`. The overview's is empty.
    pub fn section(&self) -> &str {
        self.path().split('/').nth(1).unwrap_or_default()
    }

    pub fn is_dev(&self) -> bool {
        matches!(self.host, Host::Dev { .. })
    }

    pub fn has_manual_clock(&self) -> bool {
        matches!(self.host, Host::Dev { manual_clock: true })
    }

    /// A parameter of the query. An empty one counts as missing.
    pub fn param(&self, name: &str) -> Option<&str> {
        value_of(&self.here.query, name)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Failure> {
        parsed(&self.here, name)
    }

    /// The query, without `ns` and `tz`.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        deserialize(&self.here.without("ns").without("tz").query)
    }

    /// A field of the form as it was typed, or else nothing. Lines end in `\n`.
    pub fn field(&self, name: &str) -> &str {
        value_of(&self.fields, name).unwrap_or_default()
    }

    /// The form's fields, without the frame's own.
    pub fn fields(&self) -> Vec<(String, String)> {
        let fields = self.fields.iter().cloned();
        fields
            .filter(|(name, _)| name != FORM_ID && name != GO_BACK)
            .collect()
    }

    /// The form. An empty field counts as missing.
    pub fn form<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let mut fields = self.fields();
        fields.retain(|(_, value)| !value.is_empty());
        deserialize(&fields)
    }

    /// The one-time id of the form that was sent, which also serves as an `Idempotency-Key`.
    pub fn form_id(&self) -> &str {
        self.field(FORM_ID)
    }

    /// A call to a route, in the visit's namespace.
    pub fn call(&self, route: Route) -> Call<'a> {
        self.call_with(ApiRequest::new(route))
    }

    pub fn call_with(&self, request: ApiRequest) -> Call<'a> {
        Call::new(self.api, request, &self.namespace)
    }

    pub async fn move_clock(&self, body: &serde_json::Value) -> Result<(), Failure> {
        crate::api::move_clock(self.api, body).await
    }

    /// Reads a route. The future borrows no query, so several are easily joined.
    pub fn get<T: DeserializeOwned, Q: Serialize>(
        &self,
        route: Route,
        query: &Q,
    ) -> impl Future<Output = Result<T, Failure>> + use<'a, T, Q> {
        self.call(route).query(query).fetch()
    }

    /// A link that keeps the namespace and the zone.
    pub fn link(&self, path: &str) -> Link {
        Link::new(path)
            .with_some("ns", self.param("ns"))
            .with_some("tz", self.param("tz"))
    }

    /// A link to this page, with all its query.
    pub fn here(&self) -> Link {
        self.here.clone()
    }

    pub fn customer_link(&self, id: impl Display) -> Link {
        self.link("/customer").with("id", id)
    }

    /// This page in another namespace or zone, where a cursor means nothing.
    pub fn elsewhere(&self) -> Link {
        let here = self.here.without("cursor");
        here.without("ns").without("tz")
    }

    pub fn zones(&self) -> &'static [String] {
        static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
            let bundled = jiff::tz::TimeZoneDatabase::bundled();
            let mut names = Vec::from_iter(bundled.available().map(|name| name.to_string()));
            names.retain(|name| name == "UTC" || (name.contains('/') && !name.starts_with("Etc/")));
            names.sort();
            names
        });
        &NAMES
    }

    /// `2027-03-01 10:00 Europe/Oslo`.
    pub fn time(&self, at: impl Borrow<Time>) -> String {
        format::time(*at.borrow(), &self.zone)
    }

    /// `in 3 hours` or `5 minutes ago`.
    pub fn relative(&self, at: impl Borrow<Time>) -> String {
        format::relative(*at.borrow(), self.now)
    }

    pub fn render(&self, template: &impl askama::Template) -> Outcome {
        response::html(template)
    }
}

fn value_of<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let pair = pairs.iter().rfind(|(other, _)| other == name);
    pair.map(|(_, value)| value.as_str())
}

fn parsed<T: FromStr<Err: Display>>(link: &Link, name: &str) -> Result<Option<T>, Failure> {
    let value = value_of(&link.query, name).map(str::parse).transpose();
    value.map_err(|why| Failure::Invalid(format!("{name}: {why}")))
}

fn deserialize<T: DeserializeOwned>(pairs: &[(String, String)]) -> Result<T, Failure> {
    let text = serde_urlencoded::to_string(pairs).map_err(Failure::invalid)?;
    let pairs = form_urlencoded::parse(text.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
        .map_err(Failure::invalid)
}
