//! The kinds of response that the console gives.

use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, LOCATION};
use http::{HeaderValue, Response, StatusCode};

use crate::failure::{Failure, Outcome};
use crate::link::Link;

pub fn typed(content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    let content_type = HeaderValue::from_static(content_type);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

pub fn html(template: &impl askama::Template) -> Outcome {
    Ok(typed("text/html; charset=utf-8", template.render()?))
}

pub fn with_status(mut response: Response<String>, status: u16) -> Response<String> {
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    response
}

pub fn redirect(to: &Link) -> Outcome {
    let response = Response::builder()
        .status(StatusCode::SEE_OTHER)
        .header(LOCATION, to.to_string());
    response.body(String::new()).map_err(Failure::invalid)
}

/// A file to save. `name` may hold a user's text: all but letters, digits, `.` and `-` become `_`.
pub fn download(name: &str, content_type: &'static str, body: String) -> Outcome {
    let is_odd = |char: char| !char.is_ascii_alphanumeric() && !".-".contains(char);
    let disposition = format!("attachment; filename=\"{}\"", name.replace(is_odd, "_"));
    let mut response = typed(content_type, body);
    let disposition = disposition.parse().map_err(Failure::invalid)?;
    response
        .headers_mut()
        .insert(CONTENT_DISPOSITION, disposition);
    Ok(response)
}
