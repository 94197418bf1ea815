//! A server on the harness's table, and a client that speaks HTTP to it byte by byte.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use http::Response;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use weir_server::{Limits, Listener, Service, Tokens};
use weir_tests::{Reply, Weir};

pub const LIMITS: Limits = Limits {
    connections: 8,
    client_time: Duration::from_secs(10),
    idle_time: Duration::from_secs(60),
};

pub const ACQUIRE: &str = "POST /v1/default/acquire";
pub const ADA: &str = r#"{"entity": "ada"}"#;

/// How many bytes a connection holds that the other end has not read.
const IN_TRANSIT: usize = 1024;

pub struct Server {
    pub service: Arc<Service>,
    listener: Listener<Service>,
}

pub struct Client(BufReader<DuplexStream>);

impl Server {
    pub fn open(weir: &Weir) -> Self {
        Self::start(weir, None)
    }

    pub fn start(weir: &Weir, tokens: Option<&str>) -> Self {
        let tokens = tokens.map(|text| Tokens::parse(text).unwrap());
        let limiter = weir.instances[0].limiter.clone();
        let service = Arc::new(Service::new(limiter, tokens, "test".into()));
        let listener = Listener::new(service.clone(), LIMITS);
        Self { service, listener }
    }

    pub fn connect(&self) -> Client {
        let (client, server) = duplex(IN_TRANSIT);
        self.listener
            .attach(server, (Ipv4Addr::LOCALHOST, 1).into());
        Client(BufReader::new(client))
    }

    /// `target` is a method and a path, and each of `headers` ends its own line.
    pub async fn call(&self, target: &str, headers: &str, body: &str) -> Response<String> {
        let mut client = self.connect();
        client
            .send(&request(
                target,
                &format!("{headers}Connection: close\r\n"),
                body,
            ))
            .await;
        let response = client.response().await;
        assert_eq!(client.rest().await, "");
        response
    }

    pub async fn ask(&self, target: &str, headers: &str, body: &str) -> Reply {
        self.call(target, headers, body).await.into()
    }

    /// The value of one series.
    pub async fn metric(&self, series: &str) -> u64 {
        let text = self.call("GET /metrics", "", "").await.into_body();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value
            .unwrap_or_else(|| panic!("no {series} in {text}"))
            .parse()
            .unwrap()
    }

    pub async fn drain(self) {
        self.service.drain(&self.listener).await;
    }
}

pub fn request(target: &str, headers: &str, body: &str) -> String {
    let length = body.len();
    format!("{target} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n{body}")
}

/// Lets every task run until it waits, since paused time moves only then.
pub async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

impl Client {
    pub async fn send(&mut self, text: &str) {
        assert!(self.try_send(text).await, "the server has hung up");
    }

    pub async fn try_send(&mut self, text: &str) -> bool {
        self.0.write_all(text.as_bytes()).await.is_ok()
    }

    pub async fn response(&mut self) -> Response<String> {
        let mut response = Response::builder().status(&self.line().await[9..12]);
        while let Some((name, value)) = self.line().await.split_once(": ") {
            response = response.header(name, value.trim_end());
        }
        let length = &response.headers_ref().unwrap()["content-length"];
        let mut body = vec![0; length.to_str().unwrap().parse().unwrap()];
        self.0.read_exact(&mut body).await.unwrap();
        response.body(String::from_utf8(body).unwrap()).unwrap()
    }

    /// Takes some of what has arrived, and says whether there was any.
    pub async fn sip(&mut self) -> bool {
        self.0.get_mut().read(&mut [0; 100]).await.unwrap() > 0
    }

    /// Whatever comes until the server closes the connection.
    pub async fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).await.unwrap();
        rest
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line
    }
}
