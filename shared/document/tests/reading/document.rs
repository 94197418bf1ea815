use serde_json::{Map, Value, json};
use weir_document::{Mistakes, read, read_entity};
use weir_rules::{Document, Policy};

const CLEAN: &str = "\
on_unavailable: allow
units: [images]
limits:
  rpm: { rate: 60/min }
resources:
  chat:
    public: true
    limits:
      rpm: null
      tpm: { unit: tokens, rate: 0.5/s, capacity: 10 }
entities:
  blåbær😀: { name: Acme, metadata: { crm: '42' } }
";

fn as_json(bytes: impl AsRef<[u8]>) -> Value {
    serde_json::to_value(read(bytes.as_ref()).unwrap()).unwrap()
}

fn mistakes(bytes: impl AsRef<[u8]>) -> Mistakes {
    read(bytes.as_ref()).unwrap_err()
}

#[track_caller]
fn refused(bytes: impl AsRef<[u8]>, words: &str) {
    let found = mistakes(bytes);
    assert!(
        found.len() == 1 && found.to_string().contains(words),
        "{found}"
    );
}

fn limits(prefix: &str, count: usize) -> Value {
    (0..count)
        .map(|n| (format!("{prefix}{n}"), json!({"rate": "1/s"})))
        .collect()
}

#[test]
fn every_key_is_read() {
    let expected = json!({
        "on_unavailable": "allow", "units": ["images"], "limits": {"rpm": {"rate": "60/min"}},
        "resources": {"chat": {"public": true,
            "limits": {"rpm": null, "tpm": {"unit": "tokens", "rate": "0.5/s", "capacity": 10}}}},
        "entities": {"blåbær😀": {"name": "Acme", "metadata": {"crm": "42"}}},
    });
    assert_eq!(as_json(CLEAN), expected);
}

#[test]
fn json_with_tabs_and_surrogate_pairs_reads_the_same() {
    let clean = as_json(CLEAN);
    let tabbed = format!("{clean:#}")
        .replace("  ", "\t")
        .replace(": ", ":\t");
    assert_eq!(as_json(clean.to_string()), clean);
    assert_eq!(
        as_json(tabbed.replace('😀', r"\ud83d\ude00").replace('/', r"\/")),
        clean
    );
    assert_eq!(
        as_json(format!("\t{}\n\t", tabbed.replace(':', "\n:"))),
        clean
    );
    refused(r#"{"entities": {"\ud83d": {}}}"#, "surrogate");
}

#[test]
fn byte_order_marks_crlf_utf16_and_utf32_read_the_same() {
    for mark in ["", "\u{feff}"] {
        let text = format!("{mark}{}", CLEAN.replace('\n', "\r\n"));
        assert_eq!(as_json(&text), as_json(CLEAN));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(
                as_json(text.encode_utf16().flat_map(order).collect::<Vec<_>>()),
                as_json(CLEAN)
            );
        }
        for order in [u32::to_le_bytes, u32::to_be_bytes] {
            let bytes: Vec<_> = text.chars().map(u32::from).flat_map(order).collect();
            assert_eq!(as_json(bytes), as_json(CLEAN));
        }
    }
}

#[test]
fn broken_text_is_refused_with_its_cause() {
    refused(
        b"entities:\n  bl\xe5: {}",
        "not valid Unicode text (invalid byte sequence for detected encoding): save it as UTF-8",
    );
    refused(
        b"\xff\xfe{\0}\0\n",
        "UTF-16 stream has an odd number of bytes",
    );
    refused(b"\xff\xfe#\0\x3d\xd8", "invalid Unicode codepoint U+D83D");
    refused("units: []\n\0limits: {}", "line 2, column 1: this is a NUL");
    refused("units: [a\nlimits: {", "this is not YAML or JSON");
    refused("limits: {a: {rate: !Ref Rate}}", "\"!Ref\" is a YAML tag");
}

#[test]
fn scalars_mean_what_their_place_wants() {
    let document = as_json(
        "limits: {no: {rate: 100 / minute, capacity: '7'}}\n\
         entities: {007: {name: 1.10}, no: {name: 'null'}, null: {name: !!str null}, 1e3: , '<<': {name: null}}",
    );
    assert_eq!(
        document["limits"],
        json!({"no": {"rate": "100/min", "capacity": 7}})
    );
    let ids = json!({"007": {"name": "1.10"}, "no": {"name": "null"}, "null": {"name": "null"}, "1e3": {}, "<<": {}});
    assert_eq!(document["entities"], ids);
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let document = as_json(
        "limits:\n  a: &a {rate: 1/s, capacity: 5}\n  b: &b {<<: *a, capacity: 6, unit: tokens}\n  c: {<<: [*a, *b]}\n  d: *b",
    );
    let b = json!({"rate": "1/s", "capacity": 6, "unit": "tokens"});
    assert_eq!(
        [&document["limits"]["b"], &document["limits"]["d"]],
        [&b, &b]
    );
    assert_eq!(
        document["limits"]["c"],
        json!({"rate": "1/s", "capacity": 5, "unit": "tokens"})
    );
}

#[test]
fn every_mistake_is_reported_once_with_its_position_and_value() {
    let found = mistakes(
        "\
resourcez: {}
limits:
  a: &a { rate: 5/fortnight }
  b: *a
  c: { rate: 0.5/s }
  d: { rate: 1/s, capacity: 1.5 }
  d: { rate: 1/s }
  9: { rate: 1/s }
  e: 60/min
entities:
  a.b: { public: true }
units: [ok, [no]]
",
    );
    let expected = [
        (1, 1, "resourcez", "did you mean \"resources\"?"),
        (3, 17, "limits.a.rate", "\"5/fortnight\""),
        (5, 3, "limits.c", "needs a capacity"),
        (6, 29, "limits.d.capacity", "\"1.5\" is not a whole number"),
        (7, 3, "limits.d", "duplicate of the key on line 6"),
        (8, 3, "limits.9", "\"9\" is not a name"),
        (9, 6, "limits.e", "\"60/min\" is not a map"),
        (
            11,
            10,
            "entities[\"a.b\"].public",
            "unknown key: use plan, parent, billing, name, metadata",
        ),
        (12, 13, "units[1]", "found a list"),
    ];
    assert_eq!(found.len(), expected.len(), "{found}");
    for (mistake, (line, column, path, words)) in found.iter().zip(expected) {
        assert_eq!(
            (mistake.line, mistake.column, &*mistake.path),
            (line, column, path)
        );
        assert!(mistake.message.contains(words), "{mistake}");
    }
}

#[test]
fn mistakes_are_bounded_and_safe_to_print() {
    let found = mistakes(
        (0..500)
            .map(|n| format!("\"\\e[2J{n}{}\": 1\n", "x".repeat(900)))
            .collect::<String>(),
    );
    assert_eq!(found.len(), 100);
    assert!(found.to_string().len() < 60_000 && !found.to_string().contains('\u{1b}'));
}

#[test]
fn a_file_holds_exactly_one_document() {
    for empty in ["", "\u{feff}", "# nothing\n", "---\n", "null"] {
        refused(empty, "the file is empty");
    }
    refused(
        "units: []\n---\nunits: []",
        "line 2, column 1: a second YAML document",
    );
    refused("[]", "found a list");
    assert_eq!(as_json("---\n{}\n...\n"), json!({}));
}

#[test]
fn size_depth_and_expansion_are_bounded() {
    let doubling = |seed: &str| {
        format!("- &a0 {seed}\n")
            + &(0..25)
                .map(|n| format!("- &a{} [*a{n}, *a{n}]\n", n + 1))
                .collect::<String>()
    };
    refused(doubling("x"), "more than 1000000 keys and values");
    refused(doubling(&"x".repeat(1000)), "more than 4 MiB of text");
    refused("[".repeat(40) + &"]".repeat(40), "nested more than 32 deep");
    let chain: String = (0..40)
        .map(|n| format!("- &a{} [*a{n}]\n", n + 1))
        .collect();
    refused(format!("- &a0 x\n{chain}"), "nested more than 32 deep");
    refused("limits: &a {b: *a}", "inside the value that it names");
    refused(" ".repeat((4 << 20) + 1), "more than 4 MiB");
}

#[test]
fn an_entity_record_is_at_most_32_kb() {
    let record = |bytes: usize| json!({"name": "x".repeat(bytes - r#"{"name":""}"#.len())});
    assert!(
        read_entity(
            &"e".parse().unwrap(),
            record(32_768).to_string().as_bytes(),
            &Default::default()
        )
        .unwrap()
        .name
        .is_some()
    );
    refused(
        json!({"entities": {"big": record(32_769)}}).to_string(),
        "entities.big: this takes 32769 bytes",
    );
}

#[test]
fn no_combination_of_levels_gives_a_bucket_nine_limits() {
    refused(
        json!({"limits": limits("a", 9)}).to_string(),
        "9 limits apply",
    );
    let with = |chat: usize, entity: Value| {
        json!({"limits": limits("a", 4), "resources": {"chat": {"limits": limits("b", chat)}}, "entities": {"e": entity}})
            .to_string()
    };
    refused(with(5, json!({})), "resources.chat: 9 limits apply");
    refused(
        with(3, json!({"limits": limits("c", 2)})),
        "entities.e: 9 limits apply on \"chat\"",
    );
    refused(
        with(
            3,
            json!({"resources": {"chat": {"limits": limits("c", 2)}}}),
        ),
        "entities.e.resources.chat: 9",
    );
    for fitting in [
        json!({"limits": limits("b", 4)}),
        json!({"limits": {"a0": null, "c0": {"rate": "1/s"}, "c1": {"rate": "1/s"}}}),
        json!({"limits": limits("c", 2), "resources": {"chat": {"limits": {"b0": null}}}}),
    ] {
        assert_eq!(as_json(with(3, fitting.clone()))["entities"]["e"], fitting);
    }
}

#[test]
fn ten_thousand_entities_are_checked_against_a_thousand_full_resources() {
    let resources: Map<_, _> = (0..1000)
        .map(|n| {
            (
                format!("r{n}"),
                json!({"limits": limits(&format!("r{n}-"), 1)}),
            )
        })
        .collect();
    let entity = |n| {
        (
            format!("e{n}"),
            json!({"limits": {"a0": null, format!("own{n}"): {"rate": "1/s"}}}),
        )
    };
    let mut entities: Map<_, _> = (0..10_000).map(entity).collect();
    entities.insert("last".into(), json!({"limits": limits("own", 1)}));
    let document = json!({"limits": limits("a", 7), "resources": resources, "entities": entities});
    refused(document.to_string(), "entities.last: 9 limits apply on");
}

#[test]
fn the_deployments_default_reads_back() {
    let policy = Policy::deployment_default("0.5/s".parse().unwrap(), 10).unwrap();
    let document = Document {
        policy,
        ..Document::default()
    };
    assert_eq!(read(&serde_json::to_vec(&document).unwrap()), Ok(document));
}
