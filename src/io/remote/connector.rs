//! The HTTP connection under every store.
//!
//! Some servers, rclone among them, answer a range request with the right bytes and `Content-Range`
//! but the status 200. object_store takes only 206, and checks the range against its request.

use futures_util::future::BoxFuture;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_RANGE, RANGE};

#[derive(Debug)]
pub(super) struct Connector;

#[derive(Debug)]
struct Connection(HttpClient);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Connection(ReqwestConnector::default().connect(options)?)))
    }
}

impl HttpService for Connection {
    // The signature that `async_trait` gives the trait's method.
    fn call<'own, 'call>(
        &'own self,
        request: HttpRequest,
    ) -> BoxFuture<'call, Result<HttpResponse, HttpError>>
    where
        'own: 'call,
        Self: 'call,
    {
        Box::pin(async move {
            let is_ranged = request.headers().contains_key(RANGE);
            let mut response = self.0.execute(request).await?;
            if is_ranged
                && response.status() == StatusCode::OK
                && response.headers().contains_key(CONTENT_RANGE)
            {
                *response.status_mut() = StatusCode::PARTIAL_CONTENT;
            }
            Ok(response)
        })
    }
}
