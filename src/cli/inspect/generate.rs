//! `clusterstack generate cluster`: a Cluster for a release's class.

use std::process::ExitCode;

use serde_json::{Map, Value as Json, json};

use crate::cli::args::cluster_class::{ClassArgs, WorkerClass, worker_classes};
use crate::cli::{Failure, output};
use crate::helm::{Notation, assign, yaml};
use crate::release::{Variable, is_cidr};
use crate::text::{enumerate, is_label};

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
    #[arg(long, value_name = "VERSION", value_parser = |it: &str| semver::Version::parse(it.strip_prefix('v').unwrap_or(it)))]
    kubernetes_version: Option<semver::Version>,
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
    let (name, own) = (release.name(), &release.metadata().versions.kubernetes);
    let version =
        (args.kubernetes_version.as_ref()).map_or_else(|| own.clone(), |it| format!("v{it}"));
    let minor = name.series.kubernetes();
    if !version.starts_with(&format!("v{minor}.")) {
        return Err(format!(
            "{name} is for Kubernetes {minor}; give --kubernetes-version as v{minor}.<patch>"
        )
        .into());
    }
    let mut topology =
        json!({"version": version, "controlPlane": {"replicas": args.control_plane_machine_count}});
    if class["apiVersion"] == "cluster.x-k8s.io/v1beta1" {
        topology["class"] = name.class_name().into();
    } else {
        topology["classRef"] = json!({"name": name.class_name()});
    }
    if let Some(WorkerClass { name, list }) = args.workers(&class)? {
        topology["workers"][list] =
            json!([{"name": "workers", "class": name, "replicas": args.worker_machine_count}]);
    }
    let variables = args.variables(&class)?;
    if !variables.is_empty() {
        topology["variables"] = (variables
            .into_iter()
            .map(|(name, value)| json!({"name": name, "value": value})))
        .collect();
    }
    let network = json!({"pods": {"cidrBlocks": args.pod_cidr}, "services": {"cidrBlocks": args.service_cidr}, "serviceDomain": "cluster.local"});
    let mut cluster = json!({
        "apiVersion": class["apiVersion"],
        "kind": "Cluster",
        "metadata": {"name": args.name},
        "spec": {"clusterNetwork": network, "topology": topology},
    });
    if let Some(namespace) = namespace {
        cluster["metadata"]["namespace"] = namespace.into();
    }
    output::print(yaml::to_string(&cluster)).map(|()| ExitCode::SUCCESS)
}

impl Args {
    fn workers<'a>(&self, class: &'a Json) -> Result<Option<WorkerClass<'a>>, Failure> {
        let classes = worker_classes(class);
        let names = enumerate(classes.iter().map(|it| it.name), ", ");
        let found = (classes.into_iter()).find(|it| {
            self.worker_class
                .as_ref()
                .is_none_or(|wanted| wanted == it.name)
        });
        match (found, &self.worker_class) {
            (None, Some(wanted)) => Err(format!(
                "the class has no worker class {wanted:?}; its worker classes: {names}"
            )
            .into()),
            (found, _) => Ok(found),
        }
    }

    /// Those that are set. Every fault is reported at once.
    fn variables(&self, class: &Json) -> Result<Map<String, Json>, Failure> {
        let (known, limits, mut given) = (
            Variable::all(class),
            self.class.release.fetch.limits(),
            Map::new(),
        );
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
        let mut given: Map<_, _> =
            serde_json::from_value(yaml::parse(&yaml::to_string(&given.into()), &limits)?)?;
        let mut faults = Vec::new();
        for variable in &known {
            given
                .entry(&variable.name)
                .and_modify(|it| variable.give_types(it));
            if let Err(why) = variable.check(given.get(&variable.name)) {
                faults.push(format!("{why}; for example: {}", example(variable)));
            }
        }
        let names = enumerate(known.iter().map(|it| &it.name), ", ");
        let unknown = given
            .keys()
            .filter(|name| known.iter().all(|it| it.name != **name));
        let unknown: Vec<_> = unknown
            .map(|name| format!("the class defines no variable {name:?}; its variables: {names}"))
            .collect();
        // Such an extension defines more, which only the management cluster knows.
        let patches = class["spec"]["patches"].as_array().into_iter().flatten();
        if (patches.map(|it| &it["external"]["discoverVariablesExtension"])).any(Json::is_string) {
            output::report(output::warnings(&unknown));
        } else {
            faults.extend(unknown);
        }
        let faults: Vec<_> = faults.into_iter().map(output::one_line).collect();
        if faults.is_empty() {
            Ok(given)
        } else {
            Err(faults.join("\nerror: ").into())
        }
    }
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
