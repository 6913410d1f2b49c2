//! The client for one API server: connections, retries, rate limits, API discovery and Helm's
//! `lookup`.

pub mod connection;
pub mod discovery;
pub mod error;
pub mod fence;
pub mod in_flight;
pub mod kubeconfig;
pub mod list;
pub mod lookup;
pub mod path;
pub mod proxy;
pub mod request;
mod resend;
pub mod retry;
pub mod sender;
mod subresources;
pub mod throttle;
pub mod transport;
