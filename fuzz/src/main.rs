//! Runs the target that `WEIR_FUZZ` names under libFuzzer. Use scripts/fuzz.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<weir_fuzz::Target> =
    LazyLock::new(|| match std::env::var("WEIR_FUZZ").as_deref() {
        Ok("policy") => weir_fuzz::policy,
        Ok("scenarios") => weir_fuzz::scenarios,
        Ok("rate") => weir_fuzz::rate,
        Ok("quantity") => weir_fuzz::quantity,
        Ok("price") => weir_fuzz::price,
        Ok("cron") => weir_fuzz::cron,
        Ok("lease") => weir_limiter::fuzz_lease,
        Ok("cursor") => |bytes| {
            weir_aggregation::fuzz_cursor(bytes)
                .or(weir_http::fuzz_list_cursor(bytes))
                .or(weir_http::fuzz_refusals_cursor(bytes))
        },
        Ok("request") => weir_http::fuzz_request,
        Ok("snapshot") => weir_store::fuzz_snapshot,
        Ok("saved") => weir_fuzz::saved,
        Ok("tokens") => weir_fuzz::tokens,
        Ok("typed") => weir_fuzz::typed,
        Ok("forwarded") => weir_server::fuzz_forwarded,
        Ok("item") => weir_fuzz::item,
        Ok("export") => weir_fuzz::export,
        Ok("gate") => weir_server::fuzz_gate,
        _ => panic!("set WEIR_FUZZ to the name of a folder in fuzz/seeds"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    TARGET(bytes);
});
