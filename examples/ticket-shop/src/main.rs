//! A ticket shop whose `POST /reservations` is limited by account, or else by address.
//!
//! ```sh
//! cargo run --bin ticket-shop
//! curl -i -X POST http://127.0.0.1:3000/reservations
//! curl -i -X POST http://127.0.0.1:3000/reservations -H 'Authorization: Bearer demo-token'
//! ```
//!
//! With `WEIR_TABLE` set it uses that stack's table, and otherwise an embedded one. On Lambda it serves API Gateway.
//! Until a policy is applied, each caller gets 10 reservations, and then one every two seconds.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::{Router, extract::ConnectInfo, routing::post};
use http::{StatusCode, header::AUTHORIZATION, request::Parts};
use lambda_http::request::RequestContext;
use weir::{Clock, Limiter, RateLimitLayer, Request, SystemClock};

/// Stands in for the shop's own sign-in.
fn account(request: &Parts) -> Option<&'static str> {
    (request.headers.get(AUTHORIZATION)? == "Bearer demo-token").then_some("demo")
}

/// From the socket or the gateway. A header such as `X-Forwarded-For` is the caller's to choose.
fn address(request: &Parts) -> Option<IpAddr> {
    match request.extensions.get() {
        Some(RequestContext::ApiGatewayV2(context)) => {
            context.http.source_ip.as_ref()?.parse().ok()
        }
        _ => request
            .extensions
            .get()
            .map(|ConnectInfo::<SocketAddr>(peer)| peer.ip()),
    }
}

fn caller(request: &Parts) -> String {
    match (
        account(request),
        address(request).map(|address| address.to_canonical()),
    ) {
        (Some(account), _) => format!("account:{account}"),
        // One subscriber holds a whole /64.
        (None, Some(IpAddr::V6(address))) => format!(
            "ip:{}/64",
            Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)
        ),
        (None, Some(address)) => format!("ip:{address}"),
        (None, None) => "ip:unknown".into(),
    }
}

fn shop(limiter: Limiter) -> Router {
    let limit = RateLimitLayer::new(limiter, |request| {
        Some(Request::new(caller(request), "reservations"))
    });
    Router::new().route(
        "/reservations",
        post(|| async { (StatusCode::CREATED, "Reserved.\n") }).route_layer(limit),
    )
}

/// A table in memory, with the limit that a new stack has.
async fn embedded(clock: impl Clock) -> Result<Limiter, weir::Error> {
    weir::testing::limiter("limits: { default: { rate: 0.5/s, capacity: 10 } }", clock).await
}

#[tokio::main]
async fn main() -> Result<(), lambda_http::Error> {
    let is_set = |name| std::env::var_os(name).is_some();
    let shop = shop(if is_set("WEIR_TABLE") {
        Limiter::from_env().await?
    } else {
        embedded(SystemClock).await?
    });
    if is_set("AWS_LAMBDA_RUNTIME_API") {
        return lambda_http::run(shop).await;
    }
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 3000)).await?;
    println!(
        "Try: curl -i -X POST http://{}/reservations",
        listener.local_addr()?
    );
    Ok(axum::serve(
        listener,
        shop.into_make_service_with_connect_info::<SocketAddr>(),
    )
    .await?)
}

#[cfg(test)]
mod tests {
    use tower_service::Service;
    use weir::testing::ManualClock;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_account_has_its_own_allowance_and_others_share_their_addresses() {
        let mut shop = shop(embedded(ManualClock::default()).await.unwrap());
        let mut reserve = async |address: &str, token: &str| {
            let peer = ConnectInfo(SocketAddr::new(address.parse().unwrap(), 1));
            let request = http::Request::post("/reservations")
                .header(AUTHORIZATION, token)
                .extension(peer);
            shop.call(request.body(axum::body::Body::empty()).unwrap())
                .await
                .unwrap()
        };
        let mut admitted = 0;
        while reserve(&format!("2001:db8::{admitted}"), "Bearer guess")
            .await
            .status()
            == 201
        {
            admitted += 1;
            assert!(admitted < 100);
        }
        assert_eq!(admitted, 10);
        for (address, token) in [("2001:db8::1", "Bearer demo-token"), ("192.0.2.1", "")] {
            assert_eq!(
                reserve(address, token).await.headers()["x-ratelimit-remaining"],
                "9"
            );
        }
    }
}
