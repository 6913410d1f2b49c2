//! `clusterstack explain`: what a user of a release can set.

use std::fmt;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::Value as Json;

use crate::cli::Failure;
use crate::cli::args::cluster_class::ClassArgs;
use crate::cli::output::{self, Format, one_line};
use crate::helm::yaml;
use crate::release::Variable;
use crate::release::{WorkerClass, worker_classes};

#[derive(clap::Args)]
pub struct Args {
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    class: ClassArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    cluster_class: String,
    api_version: &'a str,
    kubernetes: &'a str,
    variables: Vec<Described<'a>>,
    worker_classes: Vec<WorkerClass<'a>>,
    class_values: Json,
    charts: Vec<Chart<'a>>,
}

#[derive(Serialize)]
struct Described<'a> {
    name: String,
    r#type: String,
    required: bool,
    default: &'a Json,
    example: &'a Json,
    r#enum: &'a Json,
    description: &'a str,
    fields: Vec<Self>,
}

#[derive(Serialize)]
struct Chart<'a> {
    name: &'a str,
    namespace: String,
    optional: bool,
    values: Json,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let (release, class) = args.class.load("default")?;
    let (limits, settings) = (
        args.class.release.fetch.limits(),
        &release.outline().settings,
    );
    let values = |chart| -> Result<Json, Failure> {
        // Helm's numbers are all floats, which nobody would write so.
        Ok(yaml::parse(
            &yaml::to_string(&release.default_values(chart, &limits)?),
            &limits,
        )?)
    };
    let chart = |name| {
        let settings = settings.get(name).cloned().unwrap_or_default();
        Ok(Chart {
            name,
            namespace: settings.namespace().into(),
            optional: settings.optional,
            values: values(Some(name))?,
        })
    };
    let explanation = Explanation {
        cluster_class: release.name().class_name(),
        api_version: class["apiVersion"].as_str().unwrap_or_default(),
        kubernetes: &release.metadata().versions.kubernetes,
        variables: Variable::all(&class)
            .into_iter()
            .map(Described::of)
            .collect(),
        worker_classes: worker_classes(&class),
        class_values: values(None)?,
        charts: release
            .chart_names()
            .map(chart)
            .collect::<Result<_, Failure>>()?,
    };
    match args.output {
        Format::Json => output::print_json(&explanation)?,
        Format::Text => output::print(explanation)?,
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> Described<'a> {
    fn of(variable: Variable<'a>) -> Self {
        Self {
            r#type: variable.type_name(),
            required: variable.is_required,
            default: &variable.schema["default"],
            example: &variable.schema["example"],
            r#enum: &variable.schema["enum"],
            description: variable.schema["description"].as_str().unwrap_or_default(),
            fields: variable.fields().into_iter().map(Self::of).collect(),
            name: variable.name,
        }
    }
}

impl fmt::Display for Described<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let need = if self.required && self.default.is_null() {
            ", required"
        } else {
            ""
        };
        writeln!(
            f,
            "  {}",
            one_line(format_args!("{} <{}{need}>", self.name, self.r#type))
        )?;
        let facts = [
            ("Default", self.default),
            ("One of", self.r#enum),
            ("Example", self.example),
        ];
        let facts = facts
            .into_iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(label, it)| format!("{label}: {it}"));
        let description = self.description.lines().filter(|it| !it.trim().is_empty());
        for line in description.map(Into::into).chain(facts) {
            writeln!(f, "      {}", one_line(line))?;
        }
        self.fields.iter().try_for_each(|field| field.fmt(f))
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (class, api_version, kubernetes) = (
            &self.cluster_class,
            one_line(self.api_version),
            one_line(self.kubernetes),
        );
        let none = |is_empty| if is_empty { " none" } else { "" };
        writeln!(
            f,
            "ClusterClass {class} ({api_version}), for Kubernetes {kubernetes}"
        )?;
        writeln!(f, "\nVariables:{}", none(self.variables.is_empty()))?;
        self.variables.iter().try_for_each(|it| it.fmt(f))?;
        writeln!(
            f,
            "\nWorker classes:{}",
            none(self.worker_classes.is_empty())
        )?;
        for WorkerClass { name, list } in &self.worker_classes {
            writeln!(f, "  {} ({list})", one_line(name))?;
        }
        let charts = self.charts.iter().map(|it| {
            let state = if it.optional { ", optional" } else { "" };
            (
                format!("chart {} (in {}{state})", it.name, it.namespace),
                &it.values,
            )
        });
        for (title, values) in [("class chart".into(), &self.class_values)]
            .into_iter()
            .chain(charts)
        {
            writeln!(f, "\nValues of the {}:", one_line(title))?;
            (yaml::to_string(values).lines()).try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}
