//! Lets one browser into `weir console`: the first that brings the token of the printed link.

use std::sync::atomic::{AtomicBool, Ordering};

use http::{HeaderValue, Method, Response, header, request::Parts};
use subtle::ConstantTimeEq;

use crate::guard::is_from_another_site;
use crate::link::Link;
use crate::trouble::Door;

pub const TOKEN: &str = "token";

pub struct Session {
    pub token: String,
    is_token_spent: AtomicBool,
    /// `NAME=VALUE`. A host's ports share their cookies, so the name has the port.
    cookie: String,
}

pub fn random_hex<const BYTES: usize>() -> Result<String, getrandom::Error> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

impl Session {
    pub fn new(port: u16) -> Result<Self, getrandom::Error> {
        Ok(Self {
            token: random_hex::<24>()?,
            is_token_spent: AtomicBool::new(false),
            cookie: format!("weir-console-{port}={}", random_hex::<32>()?),
        })
    }

    /// The answer to a request that is not to reach a page.
    pub fn intercept(&self, head: &Parts, here: &Link) -> Option<Response<String>> {
        let token = here.query.iter().find(|(name, _)| name == TOKEN);
        let has_cookie = self.has_cookie(head);
        if has_cookie && token.is_none() {
            return None;
        }
        // A browser keeps a strict cookie from a visit that another site began, even after a redirect.
        // It sends it when a page of the console's own goes on.
        let go_on = Door {
            title: "Opening the console",
            advice: "This takes a moment.",
            onward: Some(here.without(TOKEN).to_string()),
        };
        if head.method == Method::GET && token.is_some_and(|(_, token)| self.spend(token)) {
            let cookie = format!("{}; Path=/; HttpOnly; SameSite=Strict", self.cookie);
            let cookie = HeaderValue::try_from(cookie).ok();
            let mut response = go_on.answer(200);
            let headers = response.headers_mut();
            headers.extend(cookie.map(|cookie| (header::SET_COOKIE, cookie)));
            return Some(response);
        }
        if has_cookie {
            return Some(go_on.answer(200));
        }
        if is_from_another_site(head) {
            return Some(go_on.answer(403));
        }
        let shut = Door {
            title: "Open the link that weir console printed",
            advice: "The link works once, and lets in the browser that opened it. For a new one, start weir console again.",
            onward: None,
        };
        Some(shut.answer(403))
    }

    fn spend(&self, token: &str) -> bool {
        bool::from(token.as_bytes().ct_eq(self.token.as_bytes()))
            && !self.is_token_spent.swap(true, Ordering::Relaxed)
    }

    fn has_cookie(&self, head: &Parts) -> bool {
        let lines = head.headers.get_all(header::COOKIE).iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        cookies.any(|cookie| cookie.trim_ascii().ct_eq(self.cookie.as_bytes()).into())
    }
}
