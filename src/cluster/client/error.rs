//! Why a request to an API server failed.

use http::StatusCode;
use kube::core::Status;

use crate::text::without_objects;

const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_CAUSES: usize = 16;

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server answered, and said no.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// The server did not answer, or its answer was cut off.
    #[error("the API server at {server} cannot be reached: {cause}")]
    Unreachable {
        /// Its host and port.
        server: String,
        /// What the network said.
        cause: String,
    },
    /// The answer is not what an API server sends. It is not quoted, since it may be a Secret.
    #[error("the API server's answer for {0} cannot be read")]
    Unreadable(String),
}

impl Error {
    /// A refusal of our own, which concerns one object.
    pub fn local(message: &str) -> Self {
        Self::Refused(Status::failure(message, "").boxed())
    }

    /// The HTTP status of a refusal.
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused(status) => StatusCode::from_u16(status.code).ok(),
            Self::Unreachable { .. } | Self::Unreadable(_) => None,
        }
    }

    /// Whether the object was changed or created since it was read.
    pub fn is_conflict(&self) -> bool {
        self.status() == Some(StatusCode::CONFLICT)
    }

    /// Whether the next request would fail too, whatever its object.
    pub fn affects_every_request(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || self.status() == Some(StatusCode::UNAUTHORIZED)
    }
}

/// An error with its causes, which HTTP libraries keep out of their own message.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Keeps a bounded part of the answer, since a workload cluster is a tenant's to run.
pub fn refusal(code: StatusCode, body: &[u8]) -> Error {
    // The middle goes, since a message ends with its reason after a value of any length.
    let cut = |text: &str| {
        let text = without_objects(text);
        if text.len() <= MAX_MESSAGE_BYTES {
            return text;
        }
        let head = text.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
        let tail = text.ceil_char_boundary(text.len() - MAX_MESSAGE_BYTES / 2);
        format!("{}…{}", &text[..head], &text[tail..])
    };
    let told = serde_json::from_slice::<Status>(body)
        .ok()
        .filter(|status| !status.message.is_empty());
    let Some(told) = told else {
        let status = Status::failure(&format!("the API server answered {code}"), "");
        return Error::Refused(status.with_code(code.as_u16()).boxed());
    };
    let mut status =
        Status::failure(&cut(&told.message), &cut(&told.reason)).with_code(code.as_u16());
    status.details = told.details.map(|mut details| {
        details.causes.truncate(MAX_CAUSES);
        for cause in &mut details.causes {
            for text in [&mut cause.reason, &mut cause.field, &mut cause.message] {
                *text = cut(text);
            }
        }
        details
    });
    Error::Refused(status.boxed())
}
