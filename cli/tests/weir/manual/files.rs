//! The files that the manual shows, and what it says that `weir` makes of them.

use super::elsewhere::unlisted;
use super::page::Page;
use crate::server::{Dev, scratch};
use crate::user::weir;

#[test]
fn every_policy_is_valid_and_gets_no_warning() {
    let mut count = 0;
    for page in Page::all() {
        for policy in unlisted(&page, "yaml") {
            let ran = weir(&["policy", "validate", "-"], &[], &policy.text);
            assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{}", page.path);
            count += 1;
        }
    }
    assert!(count >= 20, "{count}");
}

#[test]
fn the_policy_page_shows_what_is_printed() {
    let page = Page::open("docs/policy.md");
    let [warning, words, mistakes] = page.blocks("text")[..] else {
        panic!("the page has three kinds of output");
    };
    let validate = |policy| {
        let at = "2027-03-13T12:00:00Z";
        weir(&["policy", "validate", "-", "--at", at], &[], policy)
    };

    let brief = "limits:\n  rpm:\n    rate: 60/min\n    schedule:\n      - { cron: \"0 9 * * *\", scale: 0.5 }";
    let warned = validate(brief).err;
    let (_, after_the_name) = warning.split_once(':').unwrap();
    assert!(warned.contains(after_the_name), "{warned}");

    validate("limits: { daily: { unit: tokens, capacity: 2000000, reset: '0 0 * * *', tz: America/New_York } }")
        .expect(0, words);

    let dev = Dev::start(&[]);
    let wrong = "resourcez: {}\n\n\n\nlimits:\n  d: { rate: 1/s, capacity: 1.5 }";
    let host = format!("Host: {}", dev.address);
    let (_, problem) = dev.send("PUT", "/v1/default/policy", &host, wrong);
    let detail = problem["detail"].as_str().unwrap();
    assert!(
        mistakes.lines().all(|line| detail.contains(line)),
        "{detail}"
    );
}

#[test]
fn the_gate_pages_file_does_what_the_page_says() {
    let gate = scratch("manual-gate");
    std::fs::write(&gate, Page::open("docs/gate.md").blocks("yaml")[0]).unwrap();
    let policy = format!("{gate}.policy");
    let images = "resources: { images: { limits: { daily: { unit: credits, rate: 5/day } } } }";
    std::fs::write(&policy, images).unwrap();
    let dev = Dev::start(&["--policy", &policy, "--gate", &gate]);
    let paths = ["/static/../images", "/images", "/static/a", "/a/../images"];
    let statuses = paths.map(|path| crate::gate::ask(&dev.address, path, "X-API-Key: a").0);
    assert_eq!(statuses, [200, 429, 200, 400]);
}
