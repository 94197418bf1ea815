//! Signing requests with the user's AWS credentials.

use std::error::Error;
use std::time::{Duration, SystemTime};

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::Request;
use reqwest::Url;
use tokio::sync::Mutex;

use crate::exit::Failure;
use crate::output::terminal::escape;

/// Credentials are renewed when they have less than this left.
const MARGIN: Duration = Duration::from_secs(60);

pub struct Signer {
    pub config: SdkConfig,
    pub region: String,
    credentials: Mutex<Credentials>,
}

/// The region in `https://ID.execute-api.REGION.amazonaws.com`.
pub fn gateway_region(url: &Url) -> Option<String> {
    let labels: Vec<_> = url.host_str()?.split('.').collect();
    match labels[..] {
        [_, "execute-api", region, "amazonaws", "com"]
        | [_, "execute-api", region, "amazonaws", "com", "cn"] => Some(region.into()),
        _ => None,
    }
}

impl Signer {
    pub async fn load(profile: Option<&str>, region: Option<String>) -> Result<Self, Failure> {
        let config = load_config(profile, region.map(Region::new)).await;
        let region = config
            .region()
            .ok_or("no AWS region is set: add --region, or set AWS_REGION")?
            .to_string();
        if !region
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return Err(format!("{region:?} is not an AWS region").into());
        }
        let credentials = Mutex::new(find_credentials(&config).await?);
        Ok(Self {
            config,
            region,
            credentials,
        })
    }

    /// Those last found, or new ones if they are about to expire.
    pub async fn credentials(&self) -> Result<Credentials, Failure> {
        let mut held = self.credentials.lock().await;
        let soon = SystemTime::now() + MARGIN;
        if held.expiry().is_some_and(|expiry| expiry < soon) {
            *held = find_credentials(&self.config).await?;
        }
        Ok(held.clone())
    }

    /// Signs a request to API Gateway.
    pub async fn sign(&self, request: &mut Request<Vec<u8>>) -> Result<(), Failure> {
        let identity = self.credentials().await?.into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("execute-api")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.uri().to_string(),
            headers,
            SignableBody::Bytes(request.body()),
        )?;
        let (instructions, _) = sign(signable, &params.into())?.into_parts();
        instructions.apply_to_request_http1x(request);
        Ok(())
    }
}

async fn find_credentials(config: &SdkConfig) -> Result<Credentials, Failure> {
    let provider = config
        .credentials_provider()
        .ok_or("no source of AWS credentials is set")?;
    let credentials = provider.provide_credentials().await.map_err(|error| {
        let cause = error
            .source()
            .map_or(error.to_string(), ToString::to_string);
        escape(&format!(
            "no AWS credentials: {}. Sign in, or choose a --profile",
            cause.trim_end_matches('.')
        ))
    })?;
    Ok(credentials)
}

pub async fn load_config(profile: Option<&str>, mut region: Option<Region>) -> SdkConfig {
    let mut loader = aws_config::defaults(BehaviorVersion::latest());
    if let Some(profile) = profile {
        if region.is_none() {
            let chain = aws_config::default_provider::region::Builder::default()
                .profile_name(profile)
                .build();
            region = chain.region().await;
        }
        // The default chain would put keys in the environment before the profile that was asked for.
        let credentials = ProfileFileCredentialsProvider::builder()
            .profile_name(profile)
            .configure(&ProviderConfig::without_region().with_region(region.clone()))
            .build();
        loader = loader
            .profile_name(profile)
            .credentials_provider(credentials);
    }
    if let Some(region) = region {
        loader = loader.region(region);
    }
    loader.load().await
}

#[cfg(test)]
mod tests {
    fn gateway_region(url: &str) -> Option<String> {
        super::gateway_region(&url.parse().unwrap())
    }

    #[test]
    fn only_api_gateways_own_hosts_are_signed_for_unasked() {
        assert_eq!(
            gateway_region("https://a1.execute-api.eu-north-1.amazonaws.com/x").unwrap(),
            "eu-north-1"
        );
        for other in [
            "https://a1.execute-api.eu-north-1.amazonaws.com.invalid",
            "http://127.0.0.1/execute-api/a1",
        ] {
            assert_eq!(gateway_region(other), None, "{other}");
        }
    }
}
