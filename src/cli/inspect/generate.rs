//! `clusterstack generate cluster`: a Cluster for a release's class.

use std::process::ExitCode;

use serde_json::{Map, Value as Json};

use crate::cli::args::cluster_class::ClassArgs;
use crate::cli::{Failure, output};
use crate::helm::{Notation, assign, yaml};
use crate::release::{
    KubernetesVersion, NewCluster, Variable, VariableCheck, is_cidr, set_variables,
};
use crate::text::is_label;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a Cluster of a release's class
    Cluster(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// The Cluster's name
    #[arg(value_parser = parse_name)]
    name: String,
    /// Its namespace, which is that of the ClusterStack [default: none, so that kubectl decides]
    #[arg(long, short = 'n', alias = "namespace", value_name = "NAMESPACE", value_parser = parse_name)]
    target_namespace: Option<String>,
    /// Its version of Kubernetes [default: the release's]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<KubernetesVersion>,
    /// The number of control plane machines
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..))]
    control_plane_machine_count: i32,
    /// The number of workers
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(i32).range(0..))]
    worker_machine_count: i32,
    /// The class of the workers [default: the first]
    #[arg(long, value_name = "CLASS")]
    worker_class: Option<String>,
    /// The addresses of pods
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "192.168.0.0/16", value_parser = parse_cidr)]
    pod_cidr: Vec<String>,
    /// The addresses of Services
    #[arg(long, value_name = "CIDR", value_delimiter = ',', default_value = "10.96.0.0/12", value_parser = parse_cidr)]
    service_cidr: Vec<String>,
    /// Set variables, with the types of their schemas: a=1,b.c=x,d={x,y}
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Set variables from JSON: a={"b":[1,2]}
    #[arg(long, value_name = "PATH=JSON")]
    set_json: Vec<String>,
    #[command(flatten)]
    class: ClassArgs,
}

/// Cluster API puts a Cluster's name into labels.
fn parse_name(text: &str) -> Result<String, &'static str> {
    (is_label(text, 63).then(|| text.into()))
        .ok_or("expected up to 63 lower-case letters, digits and inner dashes")
}

fn parse_cidr(text: &str) -> Result<String, &'static str> {
    (is_cidr(text).then(|| text.into())).ok_or("expected a range such as 10.0.0.0/16")
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let namespace = args.target_namespace.as_deref();
    let (release, class) = args.class.load(namespace.unwrap_or("default"))?;
    let wanted = NewCluster {
        name: &args.name,
        namespace,
        version: args.kubernetes_version.as_ref(),
        control_plane_replicas: args.control_plane_machine_count,
        worker_replicas: args.worker_machine_count,
        worker_class: args.worker_class.as_deref(),
        pod_cidrs: &args.pod_cidr,
        service_cidrs: &args.service_cidr,
    };
    let mut cluster = wanted.build(&release, &class)?;
    report(set_variables(&mut cluster, &class, args.variables()?))?;
    output::print(yaml::to_string(&cluster)).map(|()| ExitCode::SUCCESS)
}

impl Args {
    /// What `--set-json` and `--set` give.
    fn variables(&self) -> Result<Map<String, Json>, Failure> {
        let (limits, mut given) = (self.class.release.fetch.limits(), Map::new());
        for (flag, texts, notation) in [
            ("--set-json", &self.set_json, Notation::Json),
            ("--set", &self.set, Notation::Text),
        ] {
            for (number, text) in (1..).zip(texts) {
                assign(&mut given, text, notation, &limits)
                    .map_err(|error| format!("{flag} number {number}, {error}"))?;
            }
        }
        // Helm's notation makes floats of all numbers.
        let given = yaml::parse(&yaml::to_string(&given.into()), &limits)?;
        Ok(serde_json::from_value(given)?)
    }
}

/// Fails with every fault at once.
fn report(check: VariableCheck) -> Result<(), Failure> {
    let mut faults: Vec<_> = (check.invalid.iter())
        .map(|(variable, why)| format!("{why}; for example: {}", example(variable)))
        .collect();
    if check.has_external_variables {
        output::report(output::warnings(&check.unknown));
    } else {
        faults.extend(check.unknown);
    }
    if faults.is_empty() {
        return Ok(());
    }
    let faults: Vec<_> = faults.into_iter().map(output::one_line).collect();
    Err(faults.join("\nerror: ").into())
}

/// A flag that can be pasted into a shell.
fn example(variable: &Variable) -> String {
    let (name, example) = (&variable.name, variable.example());
    let text = example
        .as_str()
        .map_or_else(|| example.to_string(), Into::into);
    if !text.is_empty()
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_./:@".contains(it))
    {
        format!("--set {name}={text}")
    } else {
        format!(
            "--set-json '{}'",
            format!("{name}={example}").replace('\'', r"'\''")
        )
    }
}
