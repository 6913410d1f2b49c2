//! Parses why the API server refused an object, into a message that is safe to show.

use std::fmt;

use http::StatusCode;
use kube::core::response::StatusCause;

use crate::cluster::{Error, ObjectId};
use crate::text::{enumerate, literal_length};

/// How Kubernetes and common webhooks say that a field cannot change. There is no code for it.
const IMMUTABLE: [&str; 8] = [
    "immutable",
    "cannot change roleRef",
    "may not change",
    "may not be changed",
    "may not be updated",
    "are forbidden",
    "can not be changed",
    "cannot be modified",
];

/// Longer values are left out of messages.
const LONGEST_VALUE: usize = 100;
const DOWN: &str = "failed calling webhook \"";
const OUTDATED: &str = "someone has written it since it was read";

/// A refusal in words that are safe to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    /// The cause.
    pub message: String,
    /// Whether its only fault is that it changes fields that cannot change.
    pub is_immutable: bool,
    /// Whether the object was not sent, because someone has created or changed it since it was judged.
    pub is_outdated: bool,
    /// The webhook, policy or quota that has refused it.
    pub admitter: Option<Admitter>,
}

/// The admission webhook, policy or quota that refused a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admitter {
    /// The name of the webhook, the policy or the quota.
    pub name: String,
    /// Whether it is a webhook that did not answer.
    pub is_down: bool,
}

impl Admitter {
    fn of(error: &Error) -> Option<Self> {
        let message = error.to_string();
        let leads = [
            DOWN,
            "admission webhook \"",
            "AdmissionPolicy '",
            "exceeded quota: ",
            "failed quota: ",
        ];
        let (lead, (_, rest)) =
            (leads.iter()).find_map(|lead| Some((lead, message.split_once(lead)?)))?;
        Some(Self {
            name: rest.split(['"', '\'', ',', ':']).next()?.into(),
            is_down: *lead == DOWN,
        })
    }
}

/// The error for a write that rests on an outdated read.
pub fn outdated() -> Error {
    Error::local(OUTDATED)
}

impl Refusal {
    /// The server's message, except for a Secret, whose values it may quote.
    pub fn new(id: &ObjectId, error: &Error) -> Self {
        let is_immutable = is_immutable(error);
        let Error::Refused(status) = error else {
            let message = error.to_string();
            return Self {
                message,
                ..Self::default()
            };
        };
        let causes = || causes(error);
        let is_about_access = status.is_not_found()
            || status.code == 0
            || status.message.contains(" is forbidden: User ");
        let message = if is_immutable && causes().next().is_some() {
            // The server would print the whole value, which for a Job is its pod template.
            let mut fields: Vec<_> = causes().map(|cause| cause.field.as_str()).collect();
            fields.dedup();
            format!("{} is immutable", fields.join(" and "))
        } else if !id.is("", "Secret") || is_about_access {
            let has_fields = causes().next().is_some() && causes().all(|it| !it.field.is_empty());
            if has_fields && error.status() == Some(StatusCode::UNPROCESSABLE_ENTITY) {
                enumerate(causes().map(brief), "; ")
            } else {
                without_diff(&status.message).to_owned()
            }
        } else {
            let causes = causes().map(|cause| format!(", {} in {}", cause.reason, cause.field));
            format!(
                "refused with status {}{}; the server's message is withheld, as it may quote the Secret",
                status.code,
                causes.collect::<Vec<_>>().concat()
            )
        };
        Self {
            is_outdated: message == OUTDATED,
            admitter: Admitter::of(error),
            message,
            is_immutable,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The fields that the server has found fault with.
pub fn causes(error: &Error) -> impl Iterator<Item = &StatusCause> {
    let details = match error {
        Error::Refused(status) => status.details.as_ref(),
        Error::Unreachable { .. } | Error::Unreadable(_) => None,
    };
    details.into_iter().flat_map(|details| &details.causes)
}

/// Whether the server, or one of its webhooks, objects to what was sent, so that another body may pass.
pub fn is_about_content(error: &Error) -> bool {
    match error.status() {
        Some(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) => true,
        // Server-side apply has this code for what does not fit the schema.
        Some(StatusCode::INTERNAL_SERVER_ERROR) => {
            !error.to_string().contains("failed calling webhook")
        }
        Some(StatusCode::FORBIDDEN) => error.to_string().contains(" denied "),
        _ => false,
    }
}

/// Whether the server's own validation refuses the object, whatever else the cluster has.
pub fn is_invalid(error: &Error) -> bool {
    error.status() == Some(StatusCode::UNPROCESSABLE_ENTITY)
        && Admitter::of(error).is_none()
        && !is_taken(error)
}

/// Whether a webhook has answered, and said no.
pub fn is_denied_by_webhook(error: &Error) -> bool {
    error.to_string().contains(" denied the request")
}

/// Whether it is refused for an address or a port that another object has.
pub fn is_taken(error: &Error) -> bool {
    error.to_string().contains("already allocated")
}

/// Whether the only cause of the refusal is a change to immutable fields. An update is also
/// validated as a creation, so recreating the object would then succeed.
pub fn is_immutable(error: &Error) -> bool {
    let Error::Refused(status) = error else {
        return false;
    };
    let mut causes = causes(error).peekable();
    match causes.peek() {
        Some(_) => {
            error.status() == Some(StatusCode::UNPROCESSABLE_ENTITY)
                && causes.all(|cause| says_immutable(&cause.message))
        }
        None => (status.message.split_once(" denied the request: "))
            .is_some_and(|(_, why)| why.contains("immutable")),
    }
}

fn says_immutable(cause: &str) -> bool {
    let why = match split_invalid(cause) {
        Some((_, why)) => why,
        None if cause.starts_with("Forbidden: ") => cause,
        None => return false,
    };
    (IMMUTABLE.iter()).any(|phrase| without_diff(why).contains(phrase))
}

/// The field and what is wrong with it, without a long value.
fn brief(cause: &StatusCause) -> String {
    let why = match split_invalid(&cause.message) {
        Some((value, why)) if value.len() > LONGEST_VALUE || value.contains("{…}") => why,
        _ => &cause.message,
    };
    format!("{}: {}", cause.field, without_diff(why))
}

/// The two parts of `Invalid value: <value>: <why>`. Either may hold any words and colons.
fn split_invalid(cause: &str) -> Option<(&str, &str)> {
    let text = cause.strip_prefix("Invalid value: ")?;
    let mut at = 0;
    while let Some(next) = text[at..].find([':', '"', '{', '[', '(']) {
        at += next;
        if let Some(why) = text[at..].strip_prefix(": ") {
            return Some((&text[..at], why));
        }
        at += literal_length(&text[at..]).unwrap_or(1);
    }
    // The server leaves some values out.
    Some(("", text))
}

/// Cluster API's webhooks end with a diff of two objects.
fn without_diff(message: &str) -> &str {
    message
        .split_once(" Diff: ")
        .map_or(message, |(why, _)| why)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(kind: &str, code: u16, message: &str, causes: &[(&str, &str)]) -> Refusal {
        let causes = causes
            .iter()
            .map(|(field, message)| json!({"field": field, "message": message}));
        let status = json!({"code": code, "message": message, "details": {"causes": causes.collect::<Vec<_>>()}});
        let id = ObjectId {
            kind: kind.into(),
            ..ObjectId::default()
        };
        let code = StatusCode::from_u16(code).unwrap();
        let error = crate::cluster::client::error::refusal(code, status.to_string().as_bytes());
        Refusal::new(&id, &error)
    }

    #[test]
    fn a_webhook_that_prints_the_whole_template_is_understood_and_not_repeated() {
        let filler = "x: y".repeat(2000);
        let objects = [
            format!(r#"{{"kind":"Template","spec":{{"a":"{filler}"}}}}"#),
            format!(r#"v1beta1.Template{{Spec:v1beta1.Spec{{A:"{filler}", B:(*int32)(nil)}}}}"#),
        ];
        let ends = [
            format!("Diff: &v1beta2.Spec{{\n- \ta: {filler},\n+ \ta: b,\n"),
            "Ref doc: https://example.org/templates".to_owned(),
        ];
        for (object, end) in objects
            .iter()
            .flat_map(|it| ends.iter().map(move |end| (it, end)))
        {
            let cause = format!(
                "Invalid value: {object}: Template spec.template.spec field is immutable. Please create a new resource instead. {end}"
            );
            let found = refusal("Template", 422, &cause, &[("spec.template.spec", &cause)]);
            assert!(found.is_immutable);
            assert_eq!(found.message, "spec.template.spec is immutable");

            let cause = format!("Invalid value: {object}: it needs a zone. Diff: immutable");
            let found = refusal("Template", 422, &cause, &[("spec", &cause)]);
            assert!(!found.is_immutable);
            assert_eq!(found.message, "spec: it needs a zone.");
        }
    }

    #[test]
    fn a_refusal_of_a_secret_never_quotes_it() {
        let message = "expected string, got hunter2";
        assert_eq!(refusal("ConfigMap", 500, message, &[]).message, message);
        assert_eq!(
            refusal("Secret", 500, message, &[]).message,
            "refused with status 500; the server's message is withheld, as it may quote the Secret"
        );
    }

    #[test]
    fn an_object_is_immutable_only_if_nothing_else_is_wrong_with_it() {
        let selector = (
            "spec.selector",
            r#"Invalid value: {"a":"b"}: field is immutable"#,
        );
        let name = (
            "spec.name",
            r#"Invalid value: "immutable!": must be a DNS label"#,
        );
        let alone = refusal("Job", 422, "long", &[selector]);
        assert_eq!(
            (alone.is_immutable, &*alone.message),
            (true, "spec.selector is immutable")
        );
        assert!(!refusal("Job", 422, "long", &[selector, name]).is_immutable);
        assert!(!refusal("Job", 422, "long", &[name]).is_immutable);
        let webhook = r#"admission webhook "a" denied the request: spec is immutable"#;
        assert!(refusal("Template", 403, webhook, &[]).is_immutable);
        assert!(!refusal("Template", 404, r#"namespaces "immutable" not found"#, &[]).is_immutable);
    }
}
