//! The real SDK, against a server that answers as EventBridge's documents say.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use aws_sdk_eventbridge::config::{BehaviorVersion, Builder, Credentials, Region};
use serde_json::{Value, json};
use weir_aggregation::{AlertEvent, Destination};

use super::EventBridge;

const ALERT: &str = r#"{"id":"a1","at":"2027-03-01T10:00:00Z","entity":"ada","resource":"spend","limit":"budget","unit":"usd","threshold":0.5,"remaining":0.000000001,"capacity":0,"resets_at":null}"#;

/// Answers one call, and gives its body.
fn answer(listener: &TcpListener, status: u16, reply: &str) -> Value {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let lines = stream
        .by_ref()
        .lines()
        .map(|line| line.unwrap().to_lowercase());
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    assert!(head.contains(&"x-amz-target: awsevents.putevents".into()));
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    let head = format!("HTTP/1.1 {status} -\r\ncontent-length: {}", reply.len());
    write!(stream.get_mut(), "{head}\r\n\r\n{reply}").unwrap();
    serde_json::from_slice(&body).unwrap()
}

async fn send_two(status: u16, reply: Value) -> (Vec<Result<(), String>>, Value) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Builder::new()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .credentials_provider(Credentials::new("test", "test", None, None, "test"))
        .endpoint_url(format!("http://{}", listener.local_addr().unwrap()));
    let server = std::thread::spawn(move || answer(&listener, status, &reply.to_string()));
    let event = AlertEvent {
        stack: "prod".into(),
        namespace: "shop".parse().unwrap(),
        alert: serde_json::from_str(ALERT).unwrap(),
    };
    let outcomes = EventBridge::new(config).send(&[event.clone(), event]).await;
    (outcomes, server.join().unwrap())
}

#[tokio::test]
async fn each_entry_has_its_own_outcome() {
    let refused = json!({"ErrorCode": "ThrottlingException", "ErrorMessage": "Rate exceeded."});
    let reply = json!({"FailedEntryCount": 1, "Entries": [refused, {"EventId": "e-2"}]});
    let (outcomes, request) = send_two(200, reply).await;
    assert!(
        outcomes[0]
            .as_ref()
            .unwrap_err()
            .contains("ThrottlingException")
    );
    assert_eq!(outcomes[1], Ok(()));

    let entry = &request["Entries"][1];
    assert_eq!(entry["Source"], "weir");
    assert_eq!(entry["DetailType"], "Limit Threshold Crossed");
    let detail = entry["Detail"].as_str().unwrap();
    assert!(detail.starts_with(r#"{"stack":"prod","namespace":"shop","id":"a1","#));
    assert!(detail.contains(r#""threshold":0.5,"remaining":0.000000001,"#));
}

#[tokio::test]
async fn a_call_that_fails_fails_every_entry() {
    let (outcomes, _) = send_two(500, json!({"__type": "InternalException"})).await;
    assert_eq!(outcomes.len(), 2);
    for outcome in outcomes {
        assert!(outcome.unwrap_err().contains("InternalException"));
    }
}
