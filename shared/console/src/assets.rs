//! The files of `assets/`, which are in the binary.

use http::Response;
use include_dir::{Dir, include_dir};

use crate::response;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

pub fn find(path: &str) -> Option<Response<String>> {
    let name = path.strip_prefix("/assets/")?;
    let content_type = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    let text = FILES.get_file(name)?.contents_utf8()?;
    Some(response::typed(content_type, text.into()))
}
