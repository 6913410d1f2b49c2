//! A wave's metric: asking a workload cluster's Prometheus, and judging the answer.

mod promql;
#[cfg(test)]
mod tests;

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api;
use crate::cluster::Connection;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Verdict, Wait, WaitObject};
use crate::render_pool::off_thread;
use crate::text::{is_label, shorten};

const MAX_SERIES: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 200;

/// A metric of a rollout's spec.
#[derive(Clone, Debug)]
pub struct Metric {
    /// Its field, such as `waves[0].metrics[1]`.
    pub place: String,
    pub spec: api::Metric,
}

/// Why an answer has no values to judge.
#[derive(Debug, PartialEq)]
enum NoValues {
    /// The query is wrong, and will stay so.
    BadQuery(String),
    NoAnswer(String),
}

/// An answer of Prometheus, or a `Status` of the API server on the way there.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    data: Option<Data>,
    error_type: String,
    error: String,
    message: String,
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "camelCase")]
enum Data {
    Vector(Vec<Series>),
    Scalar(Sample),
    Matrix(IgnoredAny),
    String(IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    /// Absent for a native histogram.
    value: Option<Sample>,
}

type Sample = (IgnoredAny, String);

impl Metric {
    /// Finds what is wrong whatever Prometheus will say. It parses CEL, so it belongs off the async threads.
    pub fn check(&self) -> Result<(), String> {
        let (place, service) = (&self.place, &self.spec.service);
        let has_port = match &service.port {
            IntOrString::Int(port) => (1..=65535).contains(port),
            IntOrString::String(name) => is_label(name, 63),
        };
        let fields = [
            ("namespace", is_label(&service.namespace, 63)),
            ("name", is_label(&service.name, 63)),
            ("port", has_port),
        ];
        if let Some((field, _)) = fields.iter().find(|(_, is_valid)| !is_valid) {
            return Err(format!(
                "{place}.service.{field}: no Service can have this {field}"
            ));
        }
        promql::check(&self.spec.query).map_err(|why| format!("{place}.query: {why}"))?;
        self.first_breach(&[1.0]).map(drop)
    }

    /// Fails if the Prometheus answers, and refuses the query.
    pub async fn check_query(&self, connection: &Connection) -> Result<(), Problem> {
        match self.values(connection).await {
            Err(bad @ NoValues::BadQuery(_)) => Err(self.problem(bad)),
            _ => Ok(()),
        }
    }

    /// Fails unless the query has a result, and the condition holds for all of it.
    pub async fn judge(&self, connection: &Connection) -> Result<(), Problem> {
        let values = self.values(connection).await;
        let (values, metric) = (values.map_err(|it| self.problem(it))?, self.clone());
        off_thread(move || metric.judge_values(&values)).await?
    }

    fn judge_values(&self, values: &[f64]) -> Result<(), Problem> {
        let api::Metric {
            name, condition, ..
        } = &self.spec;
        let breach = (self.first_breach(values))
            .map_err(|why| Problem::stall(Reason::InvalidSpec, format!("spec.{why}")))?;
        if let Some(value) = breach {
            let message = format!("metric {name} is {value}, so `{condition}` is false");
            return Err(Problem::retry(Reason::CheckFailed, message));
        }
        let lack = match values {
            [] => "the query's result is empty",
            _ if values.iter().any(|it| it.is_nan()) => "the query's result is NaN",
            _ => return Ok(()),
        };
        Err(self.problem(NoValues::NoAnswer(lack.into())))
    }

    /// The first number for which the condition is false.
    fn first_breach(&self, values: &[f64]) -> Result<Option<f64>, String> {
        let wait = Wait {
            objects: vec![WaitObject {
                key: "value".into(),
                api_version: String::new(),
                kind: String::new(),
                name: String::new(),
                namespace: None,
            }],
            conditions: self.spec.condition.clone(),
        };
        let numbers = values.iter().copied().filter(|it| !it.is_nan());
        // JSON has no infinity.
        let variables = |it: f64| [("value".into(), it.clamp(f64::MIN, f64::MAX).into())].into();
        let fault = |why: &str| format!("{}.condition: {why}", self.place);
        let verdicts = (wait.evaluate_each(numbers.clone().map(variables)))
            .map_err(|error| fault(&error.to_string()))?;
        match numbers.zip(verdicts).find(|(_, it)| *it != Verdict::Holds) {
            None => Ok(None),
            Some((value, Verdict::False)) => Ok(Some(value)),
            Some(_) => Err(fault(
                "it must compare the number `value`, as in `value < 0.01`",
            )),
        }
    }

    async fn values(&self, connection: &Connection) -> Result<Vec<f64>, NoValues> {
        let api::ServicePort {
            namespace,
            name,
            port,
        } = &self.spec.service;
        let port = match port {
            IntOrString::Int(number) => number.to_string(),
            IntOrString::String(name) => name.clone(),
        };
        let answer = connection.query_prometheus((namespace, name, &port), &self.spec.query);
        let answer = (answer.await).map_err(|error| NoValues::NoAnswer(error.to_string()))?;
        read_values(answer.status(), answer.body())
    }

    fn problem(&self, lack: NoValues) -> Problem {
        match lack {
            NoValues::BadQuery(why) => Problem::stall(
                Reason::InvalidSpec,
                format!("spec.{}.query: {why}", self.place),
            ),
            NoValues::NoAnswer(why) => {
                let message = format!("metric {} proves nothing: {why}", self.spec.name);
                Problem::wait(Reason::NotChecked, message)
            }
        }
    }
}

fn read_values(status: StatusCode, body: &[u8]) -> Result<Vec<f64>, NoValues> {
    let answer: Answer = serde_json::from_slice(body).unwrap_or_default();
    let said = shorten(&(answer.error + &answer.message), MAX_MESSAGE_BYTES);
    let samples: Vec<_> = match answer.data.filter(|_| status.is_success()) {
        Some(Data::Scalar(sample)) => vec![Some(sample)],
        Some(Data::Vector(all)) if all.len() <= MAX_SERIES => {
            all.into_iter().map(|it| it.value).collect()
        }
        Some(Data::Vector(_)) => {
            let why =
                format!("it gives more than {MAX_SERIES} series; aggregate them, as with max()");
            return Err(NoValues::BadQuery(why));
        }
        Some(Data::Matrix(_) | Data::String(_)) => {
            return Err(NoValues::BadQuery(
                "it must give an instant vector or a scalar".into(),
            ));
        }
        None if answer.error_type == "bad_data" => {
            return Err(NoValues::BadQuery(format!("Prometheus says: {said}")));
        }
        None if said.is_empty() => {
            return Err(NoValues::NoAnswer(format!(
                "the Service answers {status}, and not as Prometheus does"
            )));
        }
        None => {
            return Err(NoValues::NoAnswer(format!(
                "the answer is {status}: {said}"
            )));
        }
    };
    let number = |sample: Option<Sample>| sample?.1.parse().ok();
    Ok((samples.into_iter().map(|it| number(it).unwrap_or(f64::NAN))).collect())
}
