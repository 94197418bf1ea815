//! The page for a failure, which says what to do next.

use askama::Template;
use http::Response;
use weir_api::ErrorCode;

use crate::failure::Failure;
use crate::response::{html, typed, with_status};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "trouble.html")]
struct Trouble<'a> {
    visit: &'a Visit<'a>,
    title: &'a str,
    cause: String,
    advice: &'a str,
    /// The words and the path of a link to go on by. Without it, the page offers to try again.
    onward: Option<(&'a str, &'a str)>,
}

pub fn page(visit: &Visit<'_>, failure: &Failure) -> Response<String> {
    let overview = Some(("Go to the overview", "/"));
    let (title, advice, onward) = match failure {
        _ if failure.has_code(ErrorCode::NoPolicy) => (
            "There is no policy for this",
            "Choose another namespace above, or give this one a policy.",
            Some(("Go to the policy", "/policy")),
        ),
        Failure::Denied(_) => (
            "Your credentials were refused",
            "If they have expired, sign in again and try again. If they were given as keys or a token, start weir console \
             with new ones. Otherwise choose another namespace, or ask for the read or admin grant.",
            None,
        ),
        Failure::Unreachable(_) => (
            "Weir did not answer",
            "Check your connection and that Weir is running, then try again.",
            None,
        ),
        _ if failure.status() == 404 => (
            "Not found",
            "Check the address and the namespace.",
            overview,
        ),
        _ if failure.status() < 500 => (
            "That cannot be shown",
            "Go back and correct it, or start again from the overview.",
            overview,
        ),
        _ => (
            "Something went wrong",
            "Try again in a moment. If it lasts, Weir's log has the cause.",
            None,
        ),
    };
    let trouble = Trouble {
        visit,
        title,
        cause: failure.to_string(),
        advice,
        onward,
    };
    with_status(html(&trouble).unwrap_or_else(plain), failure.status())
}

/// A page without the frame, for a request that may learn nothing of Weir.
#[derive(Template)]
#[template(path = "door.html")]
pub struct Door<'a> {
    pub title: &'a str,
    pub advice: &'a str,
    /// Where the browser goes on to at once.
    pub onward: Option<String>,
}

impl Door<'_> {
    pub fn answer(&self, status: u16) -> Response<String> {
        with_status(html(self).unwrap_or_else(plain), status)
    }
}

fn plain(failure: Failure) -> Response<String> {
    typed("text/plain; charset=utf-8", failure.to_string())
}
