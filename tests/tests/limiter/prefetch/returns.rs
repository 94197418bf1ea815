//! What a batch did not use goes back.

use tokio::time::Instant;
use weir_tests::Fault;

use super::rig::{QUOTA, burst, left, pass, usage, writes};
use crate::fleet::tuned;

#[tokio::test(start_paused = true)]
async fn it_goes_back_within_a_second_and_an_idle_process_takes_no_more() {
    let weir = tuned(QUOTA).await;
    burst(&weir, 500).await;
    assert!(left(&weir).await < 99_500);

    pass(&weir, 1000).await;
    assert_eq!(left(&weir).await, 99_500);
    writes(&weir);
    pass(&weir, 3000).await;
    assert_eq!(writes(&weir), 0);
}

#[tokio::test(start_paused = true)]
async fn it_goes_back_at_once_on_shutdown_and_the_table_decides_from_then_on() {
    let weir = tuned(QUOTA).await;
    burst(&weir, 500).await;
    assert!(left(&weir).await < 99_500);

    let began = Instant::now();
    weir.instances[0].limiter.finish().await;
    assert_eq!(Instant::now(), began);
    assert_eq!(left(&weir).await, 99_500);
    burst(&weir, 50).await;
    assert_eq!(left(&weir).await, 99_450);
}

#[tokio::test(start_paused = true)]
async fn it_goes_back_after_an_outage() {
    for fault in [
        Fault::Down,
        Fault::Silent,
        Fault::Throttled,
        Fault::LostReply,
    ] {
        let weir = tuned(QUOTA).await;
        burst(&weir, 500).await;
        weir.wire.fail(fault);
        pass(&weir, 6000).await;
        weir.wire.mend();
        pass(&weir, 3000).await;

        assert_eq!(left(&weir).await, 99_500, "{fault:?}");
        assert_eq!(
            usage(&weir, "entity=u").await[0]["consumed"]["requests"],
            500
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_whose_reply_never_came_is_not_left_charged() {
    for fault in [Fault::LostReply, Fault::Down] {
        let weir = tuned(QUOTA).await;
        weir.wire
            .fail_when(move |call| (call.operation == "TransactWriteItems").then_some(fault));
        assert_eq!(burst(&weir, 100).await, 100);
        assert_eq!(
            left(&weir).await < 99_900,
            matches!(fault, Fault::LostReply)
        );
        weir.wire.mend();
        pass(&weir, 3000).await;

        assert_eq!(left(&weir).await, 99_900, "{fault:?}");
        assert_eq!(
            usage(&weir, "entity=u").await[0]["consumed"]["requests"],
            100
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_does_not_wait_out_an_outage() {
    let weir = tuned(QUOTA).await;
    burst(&weir, 500).await;
    weir.wire.fail(Fault::Silent);

    let began = Instant::now();
    weir.instances[0].limiter.finish().await;
    assert!(began.elapsed().as_secs() <= 2);
}
