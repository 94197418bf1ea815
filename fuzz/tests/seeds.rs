//! The seeds must stay valid, or fuzzing starts outside the code that matters.

use weir_fuzz::{
    Target, cron, export, item, policy, price, quantity, rate, saved, scenarios, tokens, typed,
};

#[test]
fn seeds_of_the_public_parsers_are_accepted() {
    for (name, target) in [
        ("policy", policy as Target),
        ("scenarios", scenarios),
        ("rate", rate),
        ("quantity", quantity),
        ("price", price),
        ("cron", cron),
        ("item", item),
        ("export", export),
        ("saved", saved),
        ("tokens", tokens),
        ("typed", typed),
    ] {
        for entry in
            std::fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
        {
            let path = entry.unwrap().path();
            assert!(
                target(&std::fs::read(&path).unwrap()).is_some(),
                "{} is refused",
                path.display()
            );
        }
    }
}

#[test]
fn an_item_whose_numbers_would_overflow_is_refused() {
    let root = include_str!("../seeds/item/root");
    let fast = root.replace(r#""r":60000"#, &format!(r#""r":{}"#, i128::MAX));
    let low = root.replace("m0=-3000000", &format!("m0={}", -i128::MAX));
    let old = root
        .replace(r#""r":60000"#, &format!(r#""r":{}"#, 10i128.pow(24)))
        .replace("updated_at=1800000001000", "updated_at=250000000000000")
        .replace(r#""u":1800018000000"#, r#""u":253000000000000"#);
    for text in [fast, low, old] {
        assert_eq!(item(text.as_bytes()), None, "{text}");
    }
}
