//! The links in the manual's sentences, and the commands that they name.

use std::collections::BTreeSet;
use std::path::Path;

use super::page::{Page, ROOT, spans};
use crate::user::weir;

/// As GitHub makes them from headings.
fn anchors(page: &Page) -> Vec<String> {
    let headings = page.prose.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|line| line.trim_start_matches('#').trim().to_lowercase())
        .map(|title| title.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), ""))
        .map(|title| title.replace(' ', "-"))
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let outside_spans = String::from_iter(page.prose.split('`').step_by(2));
        for rest in outside_spans.split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone().into(),
                _ => Path::new(&page.path).with_file_name(file),
            };
            let has_anchor =
                || anchors(&Page::open(target.to_str().unwrap())).contains(&anchor.into());
            let leads =
                Path::new(ROOT).join(&target).exists() && (anchor.is_empty() || has_anchor());
            if !leads && !link.contains("://") {
                broken.push(format!("{}: {link}", page.path));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::open("README.md").prose;
    for Page { path, .. } in Page::all() {
        let is_listed = readme.contains(&format!("]({path})"));
        assert!(is_listed || !path.starts_with("docs/"), "{path}");
    }
}

/// A sentence leaves out arguments, so its command is only parsed.
#[test]
fn the_commands_and_options_that_sentences_name_exist() {
    let pages = Page::all();
    let named = pages.iter().flat_map(|page| spans(&page.prose));
    let named = BTreeSet::from_iter(named.filter_map(|span| span.strip_prefix("weir ")));
    assert!(named.len() >= 40, "{named:?}");
    for command in named {
        let words = command.split_whitespace();
        let words =
            words.take_while(|word| *word != "COMMAND" && !word.starts_with(['"', '>', '|']));
        let ran = weir(&Vec::from_iter(words.chain(["--help"])), &[], "");
        let is_known = ran.status == 0 || ran.err.contains("a value is required");
        assert!(is_known, "weir {command}\n{}", ran.err);
    }
}
