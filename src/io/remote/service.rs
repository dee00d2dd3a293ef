//! Configures object_store for a URL, from environment variables.
//!
//! Given no credentials, object_store asks the cloud's instance-metadata service for some. Here
//! such requests go unsigned instead, unless [`INSTANCE_CREDENTIALS`] is set.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};
use object_store::azure::{AzureConfigKey as AzureKey, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as GoogleKey};
use object_store::http::HttpBuilder;
use object_store::{BackoffConfig, ClientOptions, ObjectStore};
use object_store::{RetryConfig, StaticCredentialProvider};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use url::Url;

use super::connector::Connector;
use super::{AZURE_SCHEMES, split_scheme};

/// Set to 1, it allows asking the instance-metadata service for credentials.
const INSTANCE_CREDENTIALS: &str = "NDTILE_INSTANCE_CREDENTIALS";
/// The seconds for which a server may be silent.
const TIMEOUT: &str = "NDTILE_REMOTE_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// With the backoff below, a server has a few seconds to recover.
const MAX_RETRIES: usize = 6;
const BACKOFF: BackoffConfig = BackoffConfig {
    init_backoff: Duration::from_millis(100),
    max_backoff: Duration::from_secs(2),
    base: 2.0,
};
/// No retry starts later than this many timeouts after the first attempt.
const RETRY_TIMEOUTS: u32 = 3;

/// A bucket, a container or a web server, and the settings for reaching it.
pub(super) struct Service {
    scheme: &'static str,
    /// The whole URL of a web server, and otherwise only as far as the bucket.
    url: String,
    /// Azure's shared access signature, if the URL has one.
    signature: Option<String>,
    /// The variables that are not empty.
    environment: BTreeMap<String, String>,
}

impl Service {
    /// Also gives the prefix that `url` adds to every key.
    pub(super) fn parse(
        url: &Path,
        environment: impl Iterator<Item = (String, String)>,
    ) -> io::Result<(Self, String)> {
        let (scheme, rest) = split_scheme(url).ok_or_else(malformed_url)?;
        let environment = environment.filter(|(_, value)| !value.is_empty()).collect();
        let url = format!("{scheme}://{rest}");
        let mut service = Self { scheme, url, signature: None, environment };
        if scheme.starts_with("http") {
            return Ok((service, String::new()));
        }
        let (rest, query) = rest.split_once('?').map_or((rest, None), |(a, b)| (a, Some(b)));
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.contains(':') || !service.is_azure() && (bucket.contains('@') || query.is_some())
        {
            return Err(io::Error::other("give credentials in the environment, not in the URL"));
        }
        (service.url, service.signature) = (format!("{scheme}://{bucket}"), query.map(Into::into));
        Ok((service, prefix.trim_matches('/').into()))
    }

    pub(super) fn is_azure(&self) -> bool {
        AZURE_SCHEMES.contains(&self.scheme)
    }

    pub(super) fn is_web_server(&self) -> bool {
        self.scheme.starts_with("http")
    }

    /// A store that waits `patience` times the timeout for a silent server. It sends nothing yet.
    pub(super) fn connect(&self, patience: u32) -> io::Result<Box<dyn ObjectStore>> {
        // This fails if the program has chosen a provider, which then serves.
        #[allow(deprecated, reason = "ring lacks post-quantum exchanges, but builds without cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let timeout = self.timeout()?;
        let options = ClientOptions::new()
            // Every default endpoint is HTTPS, so plain HTTP is always the user's choice.
            .with_allow_http(true)
            .with_timeout_disabled()
            .with_connect_timeout(timeout)
            .with_read_timeout(timeout * patience);
        let retry_timeout = timeout * patience * RETRY_TIMEOUTS;
        let retry = RetryConfig { backoff: BACKOFF, max_retries: MAX_RETRIES, retry_timeout };
        let (store, advice): (object_store::Result<Box<dyn ObjectStore>>, _) = match self.scheme {
            "s3" => {
                let store =
                    self.amazon(options).with_retry(retry).with_http_connector(Connector).build();
                (store.map(|store| Box::new(store) as _), "the AWS_* variables")
            }
            "gs" => {
                let store =
                    self.google(options).with_retry(retry).with_http_connector(Connector).build();
                (store.map(|store| Box::new(store) as _), "the GOOGLE_* variables")
            }
            _ if self.is_azure() => {
                let store =
                    self.azure(options).with_retry(retry).with_http_connector(Connector).build();
                let advice = "AZURE_STORAGE_ACCOUNT_NAME and the other AZURE_* variables";
                (store.map(|store| Box::new(store) as _), advice)
            }
            _ => {
                let store = self
                    .web_server(options)?
                    .with_retry(retry)
                    .with_http_connector(Connector)
                    .build();
                (store.map(|store| Box::new(store) as _), "the proxy variables")
            }
        };
        // The error may quote the value at fault, which may be a secret.
        store.map_err(|_| {
            let checks = format!("the URL, {advice}, and that the system has CA certificates");
            io::Error::other(format!("the store cannot be set up; check {checks}"))
        })
    }

    fn timeout(&self) -> io::Result<Duration> {
        let Some(text) = self.environment.get(TIMEOUT) else { return Ok(DEFAULT_TIMEOUT) };
        let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
        seconds
            .map(Duration::from_secs_f64)
            .ok_or_else(|| io::Error::other(format!("{TIMEOUT} must be 0.001 to 86400 seconds")))
    }

    /// The variables with this prefix that object_store knows.
    fn settings<K: FromStr>(&self, prefix: &str) -> impl Iterator<Item = (K, &String)> {
        let ours = self.environment.iter().filter(move |(name, _)| name.starts_with(prefix));
        ours.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
    }

    /// Whether the environment has none of these sets of settings whole, and no opt-in.
    fn is_anonymous<K: FromStr + PartialEq>(&self, prefix: &str, credentials: &[&[K]]) -> bool {
        let is_set = |key: &K| self.settings::<K>(prefix).any(|(found, _)| found == *key);
        self.environment.get(INSTANCE_CREDENTIALS).is_none_or(|value| value != "1")
            && !credentials.iter().any(|keys| keys.iter().all(is_set))
    }

    fn amazon(&self, options: ClientOptions) -> AmazonS3Builder {
        let builder = AmazonS3Builder::new().with_url(&self.url).with_client_options(options);
        let builder = self.settings("AWS_").fold(builder, |b, (k, v)| b.with_config(k, v));
        let credentials: [&[_]; _] = [
            &[S3Key::AccessKeyId],
            &[S3Key::SecretAccessKey],
            &[S3Key::WebIdentityTokenFile, S3Key::RoleArn],
            &[S3Key::ContainerCredentialsRelativeUri],
            &[S3Key::ContainerCredentialsFullUri, S3Key::ContainerAuthorizationTokenFile],
        ];
        match self.is_anonymous("AWS_", &credentials) {
            // With keys, even empty ones, the store has no provider that could ask for any.
            true => {
                builder.with_skip_signature(true).with_access_key_id("").with_secret_access_key("")
            }
            false => builder,
        }
    }

    fn google(&self, options: ClientOptions) -> GoogleCloudStorageBuilder {
        let builder =
            GoogleCloudStorageBuilder::new().with_url(&self.url).with_client_options(options);
        let builder = self.settings("GOOGLE_").fold(builder, |b, (k, v)| b.with_config(k, v));
        let credentials: [&[_]; _] = [
            &[GoogleKey::ServiceAccount],
            &[GoogleKey::ServiceAccountKey],
            &[GoogleKey::ApplicationCredentials],
            &[GoogleKey::BearerToken],
        ];
        if !self.is_anonymous("GOOGLE_", &credentials) {
            return builder;
        }
        let nobody = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
        builder.with_skip_signature(true).with_credentials(Arc::new(nobody))
    }

    fn azure(&self, options: ClientOptions) -> MicrosoftAzureBuilder {
        let builder = MicrosoftAzureBuilder::new().with_url(&self.url).with_client_options(options);
        let mut builder = self.settings("AZURE_").fold(builder, |b, (k, v)| b.with_config(k, v));
        if let Some(signature) = &self.signature {
            let builder = builder.with_config(AzureKey::CredentialType, "sas_token");
            return builder.with_config(AzureKey::SasKey, signature);
        }
        if let Some(endpoint) = self.environment.get("IDENTITY_ENDPOINT") {
            builder = builder.with_msi_endpoint(endpoint);
        }
        let credentials: [&[_]; _] = [
            &[AzureKey::AccessKey],
            &[AzureKey::SasKey],
            &[AzureKey::Token],
            &[AzureKey::ClientId, AzureKey::AuthorityId, AzureKey::ClientSecret],
            &[AzureKey::ClientId, AzureKey::AuthorityId, AzureKey::FederatedTokenFile],
        ];
        match self.is_anonymous("AZURE_", &credentials) {
            true => (builder.with_skip_signature(true))
                .with_config(AzureKey::CredentialType, "bearer_token")
                .with_bearer_token_authorization(""),
            false => builder,
        }
    }

    fn web_server(&self, mut options: ClientOptions) -> io::Result<HttpBuilder> {
        let mut url = Url::parse(&self.url).map_err(|_| malformed_url())?;
        url.path_segments_mut().map_err(|()| malformed_url())?.pop_if_empty();
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or(""));
            // The decoder is for forms, in which these two have meanings of their own.
            let form = format!("={}", login.replace('+', "%2B").replace('&', "%26"));
            let login: String = url::form_urlencoded::parse(form.as_bytes()).map(|p| p.1).collect();
            let basic = format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(login));
            let mut value = HeaderValue::try_from(basic).map_err(|_| malformed_url())?;
            value.set_sensitive(true);
            options = options.with_default_headers(HeaderMap::from_iter([(AUTHORIZATION, value)]));
            url.set_username("").and(url.set_password(None)).map_err(|()| malformed_url())?;
        }
        Ok(HttpBuilder::new().with_url(url).with_client_options(options))
    }
}

fn malformed_url() -> io::Error {
    io::Error::other("the URL is malformed")
}
