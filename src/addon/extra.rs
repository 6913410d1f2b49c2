//! Fetching a stack's extra charts.

use crate::api::ExtraChart;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::source::{ChartRequest, Credentials, FetchedChart, Sources};

/// For a stack of `namespace`, which has the chart's Secret.
pub async fn fetch_extra(
    sources: &Sources,
    reader: Reader<'_>,
    namespace: &str,
    extra: &ExtraChart,
    pinned: Option<&str>,
) -> Result<FetchedChart, Problem> {
    let login = login(reader, namespace, extra).await;
    let request = ChartRequest {
        chart: &extra.reference()?,
        tenant: namespace,
        // What this namespace has fetched before stays in service without the Secret.
        login: match &login {
            Err(problem) if pinned.is_none() => return Err(problem.clone()),
            login => login.clone().unwrap_or_default(),
        },
        pinned,
    };
    (sources.chart(request).await).map_err(|error| login.err().unwrap_or_else(|| error.into()))
}

async fn login(
    reader: Reader<'_>,
    namespace: &str,
    extra: &ExtraChart,
) -> Result<Credentials, Problem> {
    let Some(name) = extra.secret_ref.as_ref().map(|it| &it.name) else {
        return Ok(Credentials::default());
    };
    let secret = reader.secret(namespace, name).await?.ok_or_else(|| {
        let message = format!(
            "Secret {name} of its secretRef does not exist in namespace {namespace}; create it"
        );
        Problem::stall(Reason::SecretNotFound, message)
    })?;
    Credentials::from_secret(&secret.data)
        .map_err(|error| Problem::from(error).within(format_args!("Secret {name}")))
}
