//! Clients of the three clouds, set up from the environment, that say what to do when they cannot sign in.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::azure::{AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{CredentialProvider, StaticCredentialProvider};
use url::Url;

use super::StoreError;
use super::timeouts::StallTimeouts;
use crate::Result;

const AMAZON: &str = "Set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION. For a profile or SSO, \
    first run: eval \"$(aws configure export-credentials --format env)\"";
const GOOGLE: &str = "Set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file. For an \
    external_account or impersonation, first run: \
    export GOOGLE_OAUTH_ACCESS_TOKEN=$(gcloud auth application-default print-access-token)";
const AZURE: &str = "Set AZURE_STORAGE_ACCOUNT_NAME, with AZURE_STORAGE_ACCOUNT_KEY or \
    AZURE_STORAGE_SAS_KEY, or with AZURE_USE_AZURE_CLI=true after `az login`. A connection string is not read";

pub(super) fn amazon(url: Url) -> Result<AmazonS3> {
    let mut builder = AmazonS3Builder::from_env().with_url(url).with_http_connector(StallTimeouts);
    if let Some(unread) = unread_profile(&builder, variable("AWS_PROFILE")) {
        builder = builder.with_credentials(Arc::new(unread));
    } else if builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_none() {
        let source = builder.clone().build().map_err(advised(AMAZON))?.credentials().clone();
        builder = builder.with_credentials(Arc::new(Advising { source, advice: AMAZON }));
    }
    Ok(builder.build().map_err(advised(AMAZON))?)
}

pub(super) fn google(url: Url) -> Result<GoogleCloudStorage> {
    let mut builder = GoogleCloudStorageBuilder::from_env().with_url(url).with_http_connector(StallTimeouts);
    let keys = [GoogleConfigKey::ServiceAccount, GoogleConfigKey::ServiceAccountKey];
    if let Some(bearer) = variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(GcpCredential { bearer })));
    } else if keys.iter().all(|key| builder.get_config_value(key).is_none()) {
        let source = builder.clone().build().map_err(advised(GOOGLE))?.credentials().clone();
        builder = builder.with_credentials(Arc::new(Advising { source, advice: GOOGLE }));
    }
    Ok(builder.build().map_err(advised(GOOGLE))?)
}

pub(super) fn azure(url: Url) -> Result<MicrosoftAzure> {
    let mut builder = MicrosoftAzureBuilder::from_env().with_url(url).with_http_connector(StallTimeouts);
    if builder.get_config_value(&AzureConfigKey::AccessKey).is_none() {
        let source = builder.clone().build().map_err(advised(AZURE))?.credentials().clone();
        builder = builder.with_credentials(Arc::new(Advising { source, advice: AZURE }));
    }
    Ok(builder.build().map_err(advised(AZURE))?)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn advised(advice: &'static str) -> impl Fn(object_store::Error) -> StoreError {
    move |cause| StoreError::Credentials { cause: cause.to_string(), advice }
}

fn refusal(cause: String, advice: &'static str) -> object_store::Error {
    object_store::Error::Generic {
        store: "sign-in",
        source: StoreError::Credentials { cause, advice }.into(),
    }
}

/// Adds advice to the failures of a source of credentials, such as a metadata service that is not there.
#[derive(Debug)]
struct Advising<T> {
    source: Arc<dyn CredentialProvider<Credential = T>>,
    advice: &'static str,
}

#[async_trait]
impl<T: Debug + Send + Sync> CredentialProvider for Advising<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        // It also keeps that service's 404 from being taken for a missing object.
        self.source.get_credential().await.map_err(|cause| refusal(cause.to_string(), self.advice))
    }
}

/// A profile that was asked for. object_store would pass it over, and act as the machine's own role.
#[derive(Debug)]
struct UnreadProfile(String);

fn unread_profile(builder: &AmazonS3Builder, profile: Option<String>) -> Option<UnreadProfile> {
    use AmazonS3ConfigKey::{AccessKeyId, WebIdentityTokenFile};
    let stated =
        [AccessKeyId, WebIdentityTokenFile].iter().any(|key| builder.get_config_value(key).is_some());
    profile.filter(|_| !stated).map(UnreadProfile)
}

#[async_trait]
impl CredentialProvider for UnreadProfile {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let cause = format!(
            "AWS_PROFILE is {:?}, but profiles are not read; unset it to use this machine's role",
            self.0
        );
        Err(refusal(cause, AMAZON))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_profile_is_refused_with_advice_unless_keys_come_before_it() {
        let (bare, profile) = (AmazonS3Builder::new(), || Some("dev".to_owned()));
        let error = unread_profile(&bare, profile()).unwrap().get_credential().await.unwrap_err().to_string();
        assert!(error.contains("AWS_PROFILE is \"dev\"") && error.contains("export-credentials"), "{error}");
        assert!(unread_profile(&bare, None).is_none());
        assert!(unread_profile(&bare.with_access_key_id("key"), profile()).is_none());
    }

    #[tokio::test]
    async fn a_source_that_fails_gets_advice() {
        let failing = Advising { source: Arc::new(UnreadProfile("dev".into())), advice: "Do this" };
        let error = failing.get_credential().await.unwrap_err().to_string();
        assert!(error.contains("\"dev\"") && error.ends_with(". Do this"), "{error}");
    }
}
