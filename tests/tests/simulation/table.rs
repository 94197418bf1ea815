//! The simulated table itself.

use std::time::Duration;

use serde_json::{Value, json};
use weir_local::TABLE;
use weir_tests::sim::{Table, call_table, simulate};

#[test]
fn a_transaction_holds_its_items_against_other_writes() {
    simulate(0, async {
        let table = Table::new(0, 0).await;
        let put =
            |pk: &str| json!({"TableName": TABLE, "Item": {"pk": {"S": pk}, "sk": {"S": "x"}}});
        let both = |a, b| json!({"TransactItems": [{"Put": put(a)}, {"Put": put(b)}]});
        let call = async |after: u64, operation: &str, request: Value| {
            tokio::time::sleep(Duration::from_millis(after)).await;
            let (status, body) =
                call_table(table.clone(), operation.into(), request.to_string().into())
                    .await
                    .unwrap();
            (status, serde_json::from_str::<Value>(&body).unwrap())
        };
        let (first, plain, second, later) = tokio::join!(
            call(0, "TransactWriteItems", both("a", "b")),
            call(5, "PutItem", put("a")),
            call(5, "TransactWriteItems", both("c", "b")),
            call(20, "PutItem", put("a")),
        );
        assert_eq!((first.0, later.0), (200, 200));
        assert!(
            plain.1["__type"]
                .as_str()
                .unwrap()
                .ends_with("#TransactionConflictException")
        );
        assert_eq!(
            second.1["CancellationReasons"],
            json!([{"Code": "None"}, {"Code": "TransactionConflict"}])
        );
    });
}
