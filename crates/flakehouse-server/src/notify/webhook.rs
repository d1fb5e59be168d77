//! One JSON request an event, signed as the Standard Webhooks specification says.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Client;
use reqwest::header::CONTENT_TYPE;
use serde_json::json;
use sha2::Sha256;
use url::Url;

use super::event::Event;
use super::send::{Refusal, send};
use crate::Digest;

pub(super) struct Webhook {
    url: Url,
    key: Hmac<Sha256>,
}

impl Webhook {
    pub(super) fn new(url: Url, secret: &str) -> Option<Self> {
        let key =
            BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).ok().filter(|key| key.len() >= 24)?;
        Some(Self { url, key: Hmac::new_from_slice(&key).ok()? })
    }

    pub(super) async fn send(&self, client: &Client, event: &Event) -> Result<(), Refusal> {
        let (id, [_, kind, name]) = (event.id(), event.kind.words());
        let body =
            json!({"id": id, "type": kind, "event": name, "timestamp": event.recorded_at, "data": event});
        self.post(client, id, body.to_string()).await
    }

    pub(super) async fn send_digest(
        &self,
        client: &Client,
        id: String,
        digest: &Digest,
        dashboard: Option<&Url>,
    ) -> Result<(), Refusal> {
        let mut body = json!({"id": id, "type": "digest.weekly", "event": "Weekly Digest", "timestamp": Utc::now(), "data": digest});
        body["data"]["markdown"] = digest.markdown(dashboard).into();
        self.post(client, id, body.to_string()).await
    }

    async fn post(&self, client: &Client, id: String, body: String) -> Result<(), Refusal> {
        let now = Utc::now().timestamp();
        let request = client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-signature", self.signature(&id, now, &body))
            .header("webhook-timestamp", now)
            .header("webhook-id", id);
        // An error page may repeat the secret address, so it is not quoted.
        send(request.body(body), false).await.map(drop)
    }

    fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        let hash = self.key.clone().chain_update(format!("{id}.{timestamp}.{body}")).finalize();
        format!("v1,{}", BASE64_STANDARD.encode(hash.into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_standard_s_test_vector() {
        let webhook =
            Webhook::new("http://localhost".parse().unwrap(), "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        assert_eq!(
            webhook.signature("msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, r#"{"test": 2432232314}"#),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
