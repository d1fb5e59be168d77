//! Timeouts that end a stalled request and spare a long one.
//!
//! object_store gives each request 30 s from its first byte to its last, however large it is and however
//! slowly its answer is read. Here that time, still set by `AWS_TIMEOUT` and its like, is how long the
//! bucket may stay silent.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody,
    HttpService, ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};
use tokio::time::{Sleep, sleep, timeout};

/// The progress of sending cannot be seen, so a request gets the time that it takes at this rate.
const SLOWEST_BYTES_A_SECOND: u64 = 64 << 10;

#[derive(Debug)]
pub(super) struct StallTimeouts;

impl HttpConnector for StallTimeouts {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        let Some(text) = options.get_config_value(&ClientConfigKey::Timeout) else { return Ok(inner) };
        let patience = humantime::parse_duration(&text).map_err(|cause| object_store::Error::Generic {
            store: "Config",
            source: format!("the timeout {text:?} is not a time such as 30s: {cause}").into(),
        })?;
        Ok(HttpClient::new(Patient { inner, patience }))
    }
}

#[derive(Debug)]
struct Patient {
    inner: HttpClient,
    patience: Duration,
}

#[async_trait]
impl HttpService for Patient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let patience = self.patience;
        let sending = Duration::from_secs(request.body().content_length() as u64 / SLOWEST_BYTES_A_SECOND);
        let allowed = patience.saturating_add(sending);
        let response =
            timeout(allowed, self.inner.execute(request)).await.map_err(|_| stalled(allowed))??;
        Ok(response.map(|inner| HttpResponseBody::new(Download { inner, patience, silence: None })))
    }
}

struct Download {
    inner: HttpResponseBody,
    patience: Duration,
    /// Runs only while the reader waits for the bucket.
    silence: Option<Pin<Box<Sleep>>>,
}

impl Body for Download {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.inner).poll_frame(context) {
            self.silence = None;
            return Poll::Ready(frame);
        }
        let patience = self.patience;
        ready!(self.silence.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context));
        Poll::Ready(Some(Err(stalled(patience))))
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

fn stalled(time: Duration) -> HttpError {
    let cause = std::io::Error::new(std::io::ErrorKind::TimedOut, format!("no answer for {time:?}"));
    HttpError::new(HttpErrorKind::Timeout, cause)
}

#[cfg(test)]
mod tests {
    use object_store::client::HttpRequestBody;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    const PATIENCE: Duration = Duration::from_millis(500);

    /// Sends `sent` bytes to a server that waits for `delay`, promises 8 bytes, and trickles `given` of them.
    async fn exchange(sent: usize, delay: Duration, given: usize) -> Result<Bytes, HttpError> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut request = HttpRequest::new(HttpRequestBody::from(vec![0; sent]));
        *request.uri_mut() = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(async move {
            let (mut socket, _) = listener.accept().await?;
            socket.read_exact(&mut vec![0; sent + 1]).await?;
            sleep(delay).await;
            socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n").await?;
            for _ in 0..given {
                sleep(PATIENCE / 5).await;
                socket.write_all(b"x").await?;
            }
            socket.read_to_end(&mut Vec::new()).await
        });
        let options = ClientOptions::new().with_allow_http(true).with_timeout(PATIENCE);
        StallTimeouts.connect(&options).unwrap().execute(request).await?.into_body().bytes().await
    }

    #[tokio::test]
    async fn a_transfer_may_outlast_the_timeout_either_way() {
        assert_eq!(exchange(1 << 20, PATIENCE * 2, 8).await.unwrap(), "xxxxxxxx");
    }

    #[tokio::test]
    async fn silence_ends_a_request_before_or_within_its_answer() {
        for (delay, given) in [(Duration::from_secs(3600), 8), (Duration::ZERO, 2)] {
            assert_eq!(exchange(0, delay, given).await.unwrap_err().kind(), HttpErrorKind::Timeout);
        }
    }
}
