//! From a request to its page.

use std::{io, sync::Arc};

use http::{Method, Response, request::Parts};
use weir_rules::Namespace;

use crate::api::Api;
use crate::exchanges::Exchanges;
use crate::failure::Failure;
use crate::frame::Host;
use crate::link::Link;
use crate::once::Forms;
use crate::session::{Session, TOKEN, random_hex};
use crate::trouble::{self, Door};
use crate::visit::Visit;
use crate::{assets, guard, pages};

/// The largest form, in bytes: the largest policy, if each of its bytes is a line's end and is sent as `%0D%0A`.
pub const MAX_FORM: usize = 25 << 20;

pub struct Console {
    api: Arc<dyn Api>,
    host: Host,
    port: u16,
    forms: Forms,
    exchanges: Exchanges,
    /// `weir dev` has none, since its API is open to this machine anyway.
    session: Option<Session>,
}

impl Console {
    /// `port` is the one that it is served on, at 127.0.0.1.
    pub fn new(api: Arc<dyn Api>, host: Host, port: u16) -> io::Result<Self> {
        let no_randomness = |error| io::Error::other(format!("no random numbers: {error}"));
        let session = matches!(host, Host::Remote { .. }).then(|| Session::new(port));
        Ok(Self {
            api,
            host,
            port,
            forms: Forms::new(random_hex::<12>().map_err(no_randomness)?),
            exchanges: Exchanges::new(format!("http://127.0.0.1:{port}")),
            session: session.transpose().map_err(no_randomness)?,
        })
    }

    /// The link to print, with the one-time token if there is one.
    pub fn address(&self, namespace: &Namespace) -> String {
        let namespace = Some(namespace).filter(|name| **name != Namespace::default());
        let token = self.session.as_ref().map(|session| &session.token);
        let link = Link::new("/")
            .with_some("ns", namespace)
            .with_some(TOKEN, token);
        format!("http://127.0.0.1:{}{link}", self.port)
    }

    /// Whether the request is for the console, on a port that it shares with the API.
    pub fn owns(head: &Parts) -> bool {
        let path = head.uri.path();
        match head.method {
            Method::GET | Method::HEAD => pages::owns(path) || path.starts_with("/assets/"),
            Method::POST => path != "/" && pages::owns(path),
            _ => false,
        }
    }

    /// `body` reads up to a byte more than [`MAX_FORM`]. It is awaited only if the request is let in.
    pub async fn answer(
        &self,
        head: &Parts,
        body: impl Future<Output = Result<Vec<u8>, Response<String>>>,
    ) -> Response<String> {
        let here = Link {
            // A browser would take `//name` for another host.
            path: format!("/{}", head.uri.path().trim_start_matches(['/', '\\'])),
            query: pairs(head.uri.query().unwrap_or_default().as_bytes()),
        };
        let mut response = match self.answer_at_door(head, &here) {
            Some(response) => response,
            None if head.method != Method::POST => self.page(here, None).await,
            None => match body.await {
                Ok(body) => self.page(here, Some(body)).await,
                Err(response) => response,
            },
        };
        guard::protect(response.headers_mut());
        response
    }

    fn answer_at_door(&self, head: &Parts, here: &Link) -> Option<Response<String>> {
        let refuse = |status, advice| {
            let door = Door {
                title: "Refused",
                advice,
                onward: None,
            };
            Some(door.answer(status))
        };
        if let Some(advice) = guard::why_refused(head, self.port) {
            return refuse(403, advice);
        }
        if let Some(response) = assets::find(&here.path) {
            return Some(response);
        }
        if !matches!(head.method, Method::GET | Method::HEAD | Method::POST) {
            return refuse(
                404,
                "The console serves pages, and none of the API's routes.",
            );
        }
        self.session.as_ref()?.intercept(head, here)
    }

    async fn page(&self, here: Link, body: Option<Vec<u8>>) -> Response<String> {
        let is_too_large = body.as_ref().is_some_and(|body| body.len() > MAX_FORM);
        let fields = body.filter(|_| !is_too_large).map(|body| {
            let fields = pairs(&body).into_iter();
            Vec::from_iter(fields.map(|(name, value)| (name, value.replace("\r\n", "\n"))))
        });
        let (visit, mistake) = Visit::begin(
            &*self.api,
            &self.host,
            &self.forms,
            &self.exchanges,
            here,
            fields,
        )
        .await;
        let outcome = match mistake {
            Some(mistake) => Err(mistake),
            None if is_too_large => Err(Failure::invalid("The form is too large.")),
            None => pages::route(&visit).await,
        };
        outcome.unwrap_or_else(|failure| trouble::page(&visit, &failure))
    }
}

fn pairs(encoded: &[u8]) -> Vec<(String, String)> {
    form_urlencoded::parse(encoded).into_owned().collect()
}
