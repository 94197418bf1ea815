//! What an export or an import will not do.

use serde_json::json;
use weir_archive::Error;
use weir_tests::{Fault, POLICY_DELAY_MS, Weir};

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_namespace_that_has_had_a_request_is_refused_and_an_empty_one_is_not_exported() {
    let (file, _) = export(&source(0, 0).await, "default").await.unwrap();
    let target = Weir::new().await;
    assert!(matches!(
        export(&target, "copy").await,
        Err(Error::Empty(_))
    ));
    target
        .post("acquire", json!({"entity": "x"}))
        .await
        .expect(201);
    target.wire.take_calls();
    assert!(matches!(
        import_into(&target, "default", &file).await,
        Err(Error::InUse(..))
    ));
    assert!(!target.wire.take_calls().iter().any(|call| call.is_write()));
}

#[tokio::test(start_paused = true)]
async fn requests_change_nothing_while_an_import_is_unfinished() {
    let source = source(1, 10).await;
    source.stream().await;
    let (file, _) = export(&source, "default").await.unwrap();
    let target = beside(&source).await;
    // Every item is in by then, but for the policy's head.
    target
        .wire
        .fail_when(|call| (call.operation == "UpdateItem").then_some(Fault::Denied));
    import(&target, &file).await.unwrap_err();
    target.wire.mend();
    for route in ["/v1/copy/acquire", "/v1/copy/record"] {
        let request = json!({"entity": "äda", "resource": "mail", "consume": {"requests": 1}});
        target.post(route, request).await.expect(503);
    }
    assert!(matches!(
        export(&target, "copy").await,
        Err(Error::Importing(_))
    ));
    let another = sample().into_bytes();
    assert!(matches!(
        import(&target, &another).await,
        Err(Error::Importing(_))
    ));
    import(&target, &file).await.unwrap();
    source.wait(POLICY_DELAY_MS);
    target.wait(POLICY_DELAY_MS);
    assert_same(&source, &target).await;
}

#[tokio::test(start_paused = true)]
async fn a_bucket_that_traffic_made_first_stops_the_import() {
    let (file, _) = export(&source(0, 0).await, "default").await.unwrap();
    let target = Weir::new().await;
    let request = json!({"entity": "äda", "resource": "mail"});
    for _ in &target.instances {
        target.post("check", request.clone()).await.expect(200);
    }
    target
        .wire
        .fail_when(|call| (call.operation == "PutItem").then_some(Fault::Denied));
    import_into(&target, "default", &file).await.unwrap_err();
    target.wire.mend();
    // The instances still have the empty namespace cached.
    target.post("acquire", request).await.expect(201);
    assert!(matches!(
        import_into(&target, "default", &file).await,
        Err(Error::Disturbed(_))
    ));
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_apply_is_not_exported() {
    let weir = source(0, 0).await;
    weir.wire.fail_when(|call| {
        let is_entity = call.is_write() && call.request.to_string().contains("entity#");
        is_entity.then_some(Fault::Denied)
    });
    weir.call(
        "PUT",
        "policy",
        "{plans: {wide: {}, new: {}}, entities: {bo: {plan: new}}}",
    )
    .await;
    weir.wire.mend();
    assert!(matches!(
        export(&weir, "default").await,
        Err(Error::Applying(_))
    ));
}
