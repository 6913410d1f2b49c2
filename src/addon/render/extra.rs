//! Fetching a stack's extra charts.

use bytes::Bytes;

use crate::api::ExtraChart;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ChartRef;
use crate::source::{ChartRequest, Credentials, FetchedChart, Sources};

/// Fetches an extra chart. `namespace` is the stack's, and holds the chart's login Secret.
pub async fn fetch_extra(
    sources: &Sources,
    reader: Reader<'_>,
    namespace: &str,
    extra: &ExtraChart,
    pinned: Option<&str>,
) -> Result<FetchedChart, Problem> {
    let chart = extra.reference()?;
    let (request, problem) = request(reader, namespace, extra, &chart, pinned).await?;
    (sources.chart(request).await).map_err(|error| problem.unwrap_or_else(|| error.into()))
}

/// The archive of the pinned chart, to store it.
pub async fn download_extra(
    sources: &Sources,
    reader: Reader<'_>,
    namespace: &str,
    extra: &ExtraChart,
    pinned: &str,
) -> Result<Bytes, Problem> {
    let chart = extra.reference()?;
    let (request, problem) = request(reader, namespace, extra, &chart, Some(pinned)).await?;
    (sources.chart_archive(request).await).map_err(|error| problem.unwrap_or_else(|| error.into()))
}

/// Builds the chart request. For a pinned chart, a problem with the Secret is returned beside it,
/// since a chart that this namespace has already fetched stays usable.
async fn request<'a>(
    reader: Reader<'_>,
    namespace: &'a str,
    extra: &ExtraChart,
    chart: &'a ChartRef,
    pinned: Option<&'a str>,
) -> Result<(ChartRequest<'a>, Option<Problem>), Problem> {
    let (login, problem) = match login(reader, namespace, extra).await {
        Ok(login) => (login, None),
        Err(problem) if pinned.is_none() => return Err(problem),
        Err(problem) => (Credentials::default(), Some(problem)),
    };
    let request = ChartRequest {
        chart,
        tenant: namespace,
        login,
        pinned,
    };
    Ok((request, problem))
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
