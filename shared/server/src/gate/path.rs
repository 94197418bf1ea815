//! The ways in which a server may read a request's path.
//!
//! The gate cannot know the upstream. One resolves `..` and another routes on it, so no single normal form is safe.

use std::collections::BTreeSet;

use percent_encoding::percent_decode;
use weir_rules::Invalid;

const MAX_PATH_BYTES: usize = 8 << 10;
const MAX_SPELLINGS: usize = 128;

/// A path's segments: decoded, case-folded, and none of them empty.
pub(super) type Segments = Vec<String>;

type Rewrite = fn(&[u8]) -> Vec<u8>;

/// What some servers do to a path and others do not. A chain of proxies may do them in any order, and more than once.
const REWRITES: [Rewrite; 8] = [
    decode,
    decode_dots,
    turn_backslashes,
    drop_parameters,
    drop_suffix,
    drop_host,
    merge_slashes,
    resolve_dots,
];

/// Every reading of a request's target. A plain path has one.
pub(super) fn readings(target: &[u8]) -> Result<BTreeSet<Segments>, Invalid> {
    let path = path_of(target)?;
    let mut spellings = BTreeSet::from([path.to_vec()]);
    let mut pending = vec![path.to_vec()];
    while let Some(spelling) = pending.pop() {
        for rewrite in REWRITES {
            let rewritten = rewrite(&spelling);
            if !spellings.contains(&rewritten) {
                spellings.insert(rewritten.clone());
                pending.push(rewritten);
            }
        }
        if spellings.len() > MAX_SPELLINGS {
            return Err(Invalid("the path can be read in too many ways".into()));
        }
    }
    Ok(spellings.iter().map(|path| segments(path)).collect())
}

/// One segment, as it is compared.
pub(super) fn fold(segment: &[u8]) -> String {
    let text = percent_decode(segment).decode_utf8_lossy();
    // Through upper case, since some servers take the long s for an s.
    text.trim().to_uppercase().to_lowercase()
}

fn segments(path: &[u8]) -> Segments {
    let folded = split(path).map(fold);
    folded.filter(|segment| !segment.is_empty()).collect()
}

/// Without the query, and without the scheme and host of an absolute target.
fn path_of(target: &[u8]) -> Result<&[u8], Invalid> {
    let refuse = |problem: &str| Err(Invalid(format!("the path {problem}")));
    let path = without_origin(before(target, b"?"));
    if !path.starts_with(b"/") {
        return refuse("does not start with a slash");
    }
    if path.len() > MAX_PATH_BYTES {
        return refuse("is over 8 KiB");
    }
    let is_escape = |rest: &[u8]| rest.len() >= 2 && rest[..2].iter().all(u8::is_ascii_hexdigit);
    if !path.split(|byte| *byte == b'%').skip(1).all(is_escape) {
        return refuse("has a % without two hexadecimal digits");
    }
    match percent_decode(path).decode_utf8() {
        Err(_) => refuse("is not UTF-8"),
        Ok(text) if text.contains(char::is_control) => refuse("has a control character"),
        Ok(_) => Ok(path),
    }
}

fn without_origin(target: &[u8]) -> &[u8] {
    let scheme = before(target, b":");
    let is_http = scheme.eq_ignore_ascii_case(b"http") || scheme.eq_ignore_ascii_case(b"https");
    match target[scheme.len()..].strip_prefix(b"://") {
        Some(rest) if is_http => after_host(rest),
        _ => target,
    }
}

fn after_host(text: &[u8]) -> &[u8] {
    match &text[before(text, b"/\\#").len()..] {
        [] => b"/",
        path => path,
    }
}

fn before<'a>(text: &'a [u8], ends: &[u8]) -> &'a [u8] {
    let end = text.iter().position(|byte| ends.contains(byte));
    &text[..end.unwrap_or(text.len())]
}

fn split(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.strip_prefix(b"/")
        .unwrap_or(path)
        .split(|byte| *byte == b'/')
}

fn join<'a>(segments: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut path = vec![];
    for segment in segments {
        path.push(b'/');
        path.extend_from_slice(segment);
    }
    path
}

/// Before splitting, so that `%2F` separates segments.
fn decode(path: &[u8]) -> Vec<u8> {
    percent_decode(path).collect()
}

/// URL parsers take `%2e%2e` for `..`, and leave other escapes alone.
fn decode_dots(path: &[u8]) -> Vec<u8> {
    join(split(path).map(|segment| match &*decode(segment) {
        b"." => b".".as_slice(),
        b".." => b"..".as_slice(),
        _ => segment,
    }))
}

fn turn_backslashes(path: &[u8]) -> Vec<u8> {
    let turned = path
        .iter()
        .map(|&byte| if byte == b'\\' { b'/' } else { byte });
    turned.collect()
}

/// Java's servers read `/a;x=1/b` as `/a/b`.
fn drop_parameters(path: &[u8]) -> Vec<u8> {
    join(split(path).map(|segment| before(segment, b";")))
}

/// A fragment, a query that decoding brought out, or what Fastify takes for a query.
fn drop_suffix(path: &[u8]) -> Vec<u8> {
    match before(path, b"?#") {
        shorter if shorter.len() < path.len() => shorter.to_vec(),
        _ => before(path, b";").to_vec(),
    }
}

/// URL parsers read `//a/b` as the path `/b` on the host `a`.
fn drop_host(path: &[u8]) -> Vec<u8> {
    if !path.starts_with(b"//") {
        return path.to_vec();
    }
    let slashes = path.iter().take_while(|byte| **byte == b'/').count();
    after_host(&path[slashes..]).to_vec()
}

fn merge_slashes(path: &[u8]) -> Vec<u8> {
    join(split(path).filter(|segment| !segment.is_empty()))
}

fn resolve_dots(path: &[u8]) -> Vec<u8> {
    let mut kept = vec![];
    for segment in split(path) {
        match segment {
            b"." => {}
            b".." => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    join(kept)
}
