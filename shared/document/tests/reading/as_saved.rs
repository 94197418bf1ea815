//! Spellings that other YAML readers take differently, and files that are costly to check.

use serde_json::{Map, json};
use weir_document::{read, review};

#[track_caller]
fn refused(text: &str, words: &str) {
    let found = read(text.as_bytes()).unwrap_err();
    assert!(found.to_string().contains(words), "{found}");
}

fn warnings(text: &str) -> Vec<String> {
    let (_, warnings) = review(text.as_bytes(), "2027-03-01T10:00:00Z".parse().unwrap()).unwrap();
    warnings.iter().map(ToString::to_string).collect()
}

#[test]
fn an_id_that_looks_like_a_number_stays_text_as_a_key_and_as_a_parent() {
    for id in [
        "007",
        "no",
        "1e3",
        "1_000",
        "010",
        "0x1F",
        "1.10",
        "12:30",
        "2027-03-01",
    ] {
        let document =
            read(format!("entities:\n  {id}:\n  child:\n    parent: {id}").as_bytes()).unwrap();
        assert_eq!(
            json!(document)["entities"],
            json!({id: {}, "child": {"parent": id}})
        );
    }
}

#[test]
fn a_number_is_decimal_digits_or_is_refused() {
    let with = |capacity| format!("limits:\n  a:\n    rate: 1/s\n    capacity: {capacity}");
    assert_eq!(
        json!(read(with("010").as_bytes()).unwrap())["limits"]["a"]["capacity"],
        10
    );
    for capacity in ["1e3", "1_000", "1,000", "0x10", "1 000"] {
        refused(
            &with(capacity),
            &format!("line 4, column 15: limits.a.capacity: \"{capacity}\" is not a number"),
        );
    }
}

#[test]
fn a_point_that_may_mark_thousands_draws_a_warning() {
    let found = warnings(
        "limits:\n  a: {rate: 10.000/min}\n  b: {rate: 1.5/s, capacity: 2.000}\n  c: {rate: 5.0/s}",
    );
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(
        found[0].starts_with("line 2, column 7: limits.a.rate: 10.000 is read as 10: write 10000"),
        "{found:?}"
    );
    assert!(
        found[1].contains("limits.b.capacity: 2.000 is read as 2"),
        "{found:?}"
    );
}

#[test]
fn pasted_spaces_and_quotes_do_not_silently_make_another_id() {
    refused(
        "entities:\n \u{a0}abuser: {mode: disabled}",
        "a space that YAML does not skip",
    );
    refused("limits:\u{a0}\n  a: {rate: 1/s}", "no-break spaces");
    assert!(warnings("entities:\n  “abuser”: {mode: disabled}")[0].contains("curly quotes"));
    assert!(warnings("entities: {\"\u{a0}a\": {}, '“a”': {}}").is_empty());
}

#[test]
fn nesting_past_the_parsers_own_limit_names_ours() {
    refused(&"[".repeat(100_000), "nested more than 32 deep");
}

#[test]
fn a_long_list_of_crons_is_refused_unread() {
    let text =
        json!({"limits": {"a": {"capacity": 1, "reset": vec!["not a cron"; 5000]}}}).to_string();
    assert_eq!(read(text.as_bytes()).unwrap_err().len(), 1);
    refused(&text, "this lists 5000 crons, and the most is 16");
    refused(
        &format!(
            "limits: {{a: {{capacity: 1, reset: '0 0 * * *{}'}}}}",
            " ".repeat(248)
        ),
        "longer than 256 bytes",
    );
}

#[test]
fn only_different_crons_count_toward_ten_thousand() {
    let with = |different: usize| {
        let cron = |n: usize| format!("{} {} 1,{} * *", n % 60, n / 60 % 24, n / 1440 + 2);
        let resource = |r: usize| {
            let reset = Vec::from_iter((0..16).map(|n| cron((r * 16 + n) % different)));
            (
                format!("r{r}"),
                json!({"limits": {"a": {"capacity": 1, "reset": reset}}}),
            )
        };
        json!({"resources": (0..700).map(resource).collect::<Map<_, _>>()}).to_string()
    };
    assert_eq!(
        read(with(10_000).as_bytes())
            .unwrap()
            .policy
            .scope
            .resources
            .len(),
        700
    );
    refused(&with(10_001), "more than 10000 different crons");
}

#[test]
fn too_many_combinations_of_limit_names_are_refused() {
    let limits = |names: Vec<String>| {
        names
            .into_iter()
            .map(|name| (name, json!({"rate": "1/s"})))
            .collect::<Map<_, _>>()
    };
    let shared = || (0..7).map(|n| format!("s{n}"));
    let resource = |n| {
        (
            format!("r{n}"),
            json!({"limits": limits(shared().chain([format!("own{n}")]).collect())}),
        )
    };
    let entity = |n| {
        (
            format!("e{n}"),
            json!({"limits": {"s0": {"rate": "2/s"}, format!("own{n}"): null}}),
        )
    };
    let resources: Map<_, _> = (0..1500).map(resource).collect();
    let entities: Map<_, _> = (0..1500).map(entity).collect();
    refused(
        &json!({"resources": resources, "entities": entities}).to_string(),
        "too many different limit names",
    );
}
