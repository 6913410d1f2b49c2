//! Sends a connection's requests, through `kube`'s client or our own transport.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::Either;
use hyper::body::Incoming;
use tower::{BoxError, ServiceExt};

use super::request::Request;
use super::resend;
use super::transport::{Protocol, Service, Transport};

/// The body of an answer.
pub type Body = Either<kube::client::Body, Incoming>;

#[derive(Clone)]
pub enum Sender {
    Kube(kube::Client),
    /// Our own transport. `kube`'s client would add a task and a queue for each cluster.
    Own(Arc<Transport>, Service),
}

impl Sender {
    /// Builds a sender. Without a protocol, it uses `kube`'s client.
    pub fn new(protocol: Option<Protocol>, config: kube::Config) -> Result<Self, BoxError> {
        let Some(protocol) = protocol else {
            return Ok(Self::Kube(config.try_into()?));
        };
        let transport = Transport::new(&config, protocol)?;
        Ok(Self::Own(transport.clone(), transport.service(&config)?))
    }

    pub fn is_multiplexed(&self) -> bool {
        matches!(self, Self::Own(transport, _) if transport.is_multiplexed())
    }

    pub fn client(&self) -> kube::Client {
        match self {
            Self::Kube(client) => client.clone(),
            Self::Own(_, service) => kube::Client::new(service.clone(), "default"),
        }
    }

    /// Sends the request, and again if it gets no answer and that is safe.
    pub async fn send(&self, request: Request) -> Result<http::Response<Body>, BoxError> {
        for pause in resend::PAUSES_MILLIS {
            match self.send_once(request.clone()).await {
                Err(error) if resend::is_safe(request.method(), &*error) => {}
                answer => return answer,
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        self.send_once(request).await
    }

    async fn send_once(&self, request: Request) -> Result<http::Response<Body>, BoxError> {
        let request = request.map(Into::into);
        Ok(match self {
            Self::Kube(client) => client.send(request).await?.map(Either::Left),
            Self::Own(_, service) => service.clone().oneshot(request).await?.map(Either::Right),
        })
    }
}
