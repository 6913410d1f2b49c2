//! The URL paths of an API server.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The URL path of a collection or an object. No name can add a segment or a query to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path(String);

impl Path {
    /// A path below the server's root.
    pub fn root(segment: &str) -> Self {
        Self(String::new()).join(segment)
    }

    /// The path of an API, where `group` is empty for the core API.
    pub fn api(group: &str, version: &str) -> Self {
        match group {
            "" => Self::root("api").join(version),
            group => Self::root("apis").join(group).join(version),
        }
    }

    /// The objects of a kind that is known at compile time.
    pub fn all<K: kube::Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self::api(&K::group(&()), &K::version(&()))
            .within(namespace)
            .join(&K::plural(&()))
    }

    /// One namespaced object of a kind that is known at compile time.
    pub fn of<K: kube::Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Self {
        Self::all::<K>(Some(namespace)).join(name)
    }

    pub fn within(self, namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => self.join("namespaces").join(namespace),
            None => self,
        }
    }

    /// This path with one more segment.
    #[must_use]
    pub fn join(mut self, segment: &str) -> Self {
        self.0.push('/');
        match segment {
            // Servers and proxies resolve these even when they are escaped. No object is named `%`.
            "" | "." | ".." => self.0.push_str("%25"),
            _ => self.0.extend(escape(segment)),
        }
        self
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Text as one segment of a path, or one value of a query.
pub fn escape(text: &str) -> percent_encoding::PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        let path = |namespace, name| Path::of::<Secret>(namespace, name).to_string();
        assert_eq!(
            path("a", "system:b.c"),
            "/api/v1/namespaces/a/secrets/system%3Ab.c"
        );
        assert_eq!(
            path("a", "../../b/secrets/c?x"),
            "/api/v1/namespaces/a/secrets/..%2F..%2Fb%2Fsecrets%2Fc%3Fx"
        );
        assert_eq!(path("..", ""), "/api/v1/namespaces/%25/secrets/%25");
    }
}
