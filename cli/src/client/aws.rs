//! Signing with the user's AWS credentials, and finding a stack's URL.

use std::time::SystemTime;

use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::client::identity::Identity;
use aws_smithy_xml::decode::{Document, ScopedDecoder, try_data};
use http::{Request, Uri};

use super::wire::{self, Wire};
use crate::{Failure, terminal::safe};

pub struct Signer {
    identity: Identity,
    region: String,
    cloudformation: String,
}

/// The region in `https://ID.execute-api.REGION.amazonaws.com`.
pub fn gateway_region(url: &str) -> Option<String> {
    match url
        .parse::<Uri>()
        .ok()?
        .host()?
        .split('.')
        .collect::<Vec<_>>()[..]
    {
        [_, "execute-api", region, "amazonaws", "com"]
        | [_, "execute-api", region, "amazonaws", "com", "cn"] => Some(region.into()),
        _ => None,
    }
}

impl Signer {
    pub async fn load(profile: Option<&str>, region: Option<String>) -> Result<Self, Failure> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(profile) = profile {
            // The default chain would put keys in the environment before the profile that was asked for.
            let named = aws_config::profile::ProfileFileCredentialsProvider::builder()
                .profile_name(profile);
            let early = aws_config::provider_config::ProviderConfig::without_region();
            let found = aws_config::default_provider::region::Builder::default()
                .profile_name(profile)
                .build();
            let region = match &region {
                Some(region) => Some(Region::new(region.clone())),
                None => found.region().await,
            };
            loader = loader
                .profile_name(profile)
                .credentials_provider(named.configure(&early.with_region(region)).build());
        }
        if let Some(region) = region {
            loader = loader.region(Region::new(region));
        }
        let config = loader.load().await;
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
        let provider = config
            .credentials_provider()
            .ok_or("no source of AWS credentials is set")?;
        let credentials = provider.provide_credentials().await.map_err(|error| {
            let cause =
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            safe(&format!(
                "no AWS credentials: {}. Sign in, or choose a --profile",
                cause.trim_end_matches('.')
            ))
        })?;
        let domain = if region.starts_with("cn-") {
            "amazonaws.com.cn"
        } else {
            "amazonaws.com"
        };
        let endpoint = std::env::var("AWS_ENDPOINT_URL_CLOUDFORMATION")
            .ok()
            .or(config.endpoint_url().map(Into::into));
        let cloudformation =
            endpoint.unwrap_or_else(|| format!("https://cloudformation.{region}.{domain}"));
        Ok(Self {
            identity: credentials.into(),
            region,
            cloudformation,
        })
    }

    pub fn sign(&self, service: &str, request: &mut Request<Vec<u8>>) -> Result<(), Failure> {
        let params = SigningParams::builder()
            .identity(&self.identity)
            .region(&self.region)
            .name(service);
        let params = params
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?
            .into();
        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let (method, uri) = (request.method().as_str(), request.uri().to_string());
        let signable =
            SignableRequest::new(method, uri, headers, SignableBody::Bytes(request.body()))?;
        sign(signable, &params)?
            .into_parts()
            .0
            .apply_to_request_http1x(request);
        Ok(())
    }

    /// The stack's `ApiUrl` output.
    pub async fn api_url(&self, wire: &Wire, stack: &str) -> Result<String, Failure> {
        let form = [
            ("Action", "DescribeStacks"),
            ("Version", "2010-05-15"),
            ("StackName", stack),
        ];
        let mut request = Request::post(format!("{}/", self.cloudformation.trim_end_matches('/')))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(wire::form(&form.map(|(name, value)| (name, value.into()))).into_bytes())?;
        self.sign("cloudformation", &mut request)?;
        let response = wire.exchange(request).await?;
        let xml = String::from_utf8_lossy(response.body());
        if !response.status().is_success() {
            let error = records(&xml, "Error", ["Message"]).pop();
            let cause = error.map_or(response.status().to_string(), |[message]| message);
            return Err(safe(&format!(
                "cannot look up stack {stack:?} in {}: {cause}",
                self.region
            ))
            .into());
        }
        let mut outputs = records(&xml, "member", ["OutputKey", "OutputValue"]).into_iter();
        let url = outputs.find_map(|[key, value]| (key == "ApiUrl").then_some(value));
        url.ok_or_else(|| {
            format!("stack {stack:?} has no ApiUrl output: it is not Weir's, or not yet deployed")
                .into()
        })
    }
}

/// The `fields` of each `tag` element, at any depth, that has them all.
fn records<const N: usize>(xml: &str, tag: &str, fields: [&str; N]) -> Vec<[String; N]> {
    let mut found = vec![];
    if let Ok(mut root) = Document::new(xml).root_element() {
        collect(&mut root, tag, &fields, &mut found);
    }
    found
}

fn collect<const N: usize>(
    element: &mut ScopedDecoder,
    tag: &str,
    fields: &[&str; N],
    found: &mut Vec<[String; N]>,
) {
    let wanted = element.start_el().matches(tag);
    let mut values = [const { None }; N];
    while let Some(mut child) = element.next_tag() {
        match fields
            .iter()
            .position(|field| wanted && child.start_el().matches(field))
        {
            Some(index) => values[index] = try_data(&mut child).ok().map(String::from),
            None => collect(&mut child, tag, fields, found),
        }
    }
    if values.iter().all(Option::is_some) {
        found.push(values.map(Option::unwrap_or_default));
    }
}

#[cfg(test)]
mod tests {
    use super::gateway_region;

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
