//! The flags and variables of `clusterstack run`.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;

use super::logging::LogArgs;
use crate::addon;
use crate::cli::Failure;
use crate::cli::args::environment::{self, github_api_url, variable};
use crate::cli::args::limits::{LimitArgs, parse_duration, parse_size};
use crate::cli::args::management::ManagementArgs;
use crate::controller::{self, ClassPolicy, Scope};
use crate::label_selector::LabelSelector;
use crate::limits::Size;
use crate::management::content::MAX_ENTRY_BYTES;
use crate::server::{BindAddress, FailurePolicy};
use crate::source::{self, DefaultSource, Mirror};

const VARIABLES: &str = "\
Environment:
  GIT_ORG_NAME, GIT_REPOSITORY_NAME  The source of stacks that name none
  GIT_ACCESS_TOKEN                   Its token, which no other source gets
  GITHUB_API_URL                     Its API, and the default of spec.source.github.apiUrl
  OCI_REGISTRY, OCI_REPOSITORY       The default source with --source=oci
  OCI_USERNAME, OCI_PASSWORD         Its login, unless OCI_ACCESS_TOKEN is set
  KUBECONFIG                         The management cluster, when not running in it";

/// Run the operator
#[derive(clap::Args)]
#[command(after_help = VARIABLES)]
pub struct Args {
    /// Work in this namespace only
    #[arg(long)]
    namespace: Option<String>,

    /// Work only on ClusterStacks and Clusters that match, under a Lease of this selector's own
    #[arg(
        long,
        default_value = "",
        value_name = "SELECTOR",
        hide_default_value = true
    )]
    pub(super) shard_selector: LabelSelector,

    /// Work only on those whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(
        long,
        default_value = "",
        value_name = "VALUE",
        hide_default_value = true
    )]
    watch_filter: String,

    /// Act only while holding the Lease clusterstack.x-k8s.io
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(default_value = "true", default_missing_value = "true")]
    pub(super) leader_elect: bool,

    /// Where the Lease is [default: the operator's own namespace]
    #[arg(long, value_name = "NAMESPACE")]
    pub(super) leader_elect_namespace: Option<String>,

    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    pub(super) metrics_bind_address: BindAddress,

    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, default_value = ":9440", value_name = "ADDRESS")]
    pub(super) health_probe_bind_address: BindAddress,

    /// How often to check each cluster's addons for drift
    #[arg(long, default_value = "5m", value_parser = parse_interval, value_name = "DURATION", help_heading = "Addons")]
    drift_interval: Duration,

    /// Watch the addons' objects in each cluster; false only polls them
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(
        default_value = "true",
        default_missing_value = "true",
        help_heading = "Addons"
    )]
    watch_workloads: bool,

    /// How long an upgrade waits for a Helm hook before it counts as stalled
    #[arg(long, default_value = "5m", value_parser = parse_interval, value_name = "DURATION", help_heading = "Addons")]
    helm_hook_timeout: Duration,

    /// Serve Cluster API's Runtime SDK hooks, with the tls.crt and tls.key in this folder
    #[arg(long, value_name = "DIR", help_heading = "Hooks")]
    pub(super) hook_cert_dir: Option<String>,

    /// The port of the hooks
    #[arg(
        long,
        default_value_t = 9442,
        value_name = "PORT",
        help_heading = "Hooks"
    )]
    pub(super) hook_port: u16,

    /// What Cluster API does with an upgrade while the hooks cannot be reached
    #[arg(
        long,
        default_value = "Fail",
        ignore_case = true,
        value_name = "POLICY",
        help_heading = "Hooks"
    )]
    pub(super) hook_failure_policy: FailurePolicy,

    /// What Cluster API does with a deletion while the hooks cannot be reached
    #[arg(
        long,
        default_value = "Ignore",
        ignore_case = true,
        value_name = "POLICY",
        help_heading = "Hooks"
    )]
    pub(super) delete_hook_failure_policy: FailurePolicy,

    /// Serve the validating webhook, with the tls.crt and tls.key in this folder
    #[arg(long, value_name = "DIR", help_heading = "Hooks")]
    pub(super) webhook_cert_dir: Option<String>,

    /// The port of the webhook
    #[arg(
        long,
        default_value_t = 9443,
        value_name = "PORT",
        help_heading = "Hooks"
    )]
    pub(super) webhook_port: u16,

    /// Which variables name the source of stacks that name none
    #[arg(long, value_enum, default_value_t, help_heading = "Sources")]
    source: SourceKind,

    /// Make --release-dir the source of stacks that name none
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, value_name = "BOOL")]
    #[arg(
        default_value = "false",
        default_missing_value = "true",
        help_heading = "Sources"
    )]
    local: bool,

    /// With --local, releases are in DIR/cluster-stacks/TAG
    #[arg(
        long,
        default_value = "/tmp/downloads",
        value_name = "DIR",
        help_heading = "Sources"
    )]
    release_dir: PathBuf,

    /// Where downloads are kept [default: ~/.cache/clusterstack]
    #[arg(long, value_name = "DIR", help_heading = "Sources")]
    cache_dir: Option<PathBuf>,

    /// The cache's size, beyond which releases that are not in use are evicted
    #[arg(long, default_value = "1GiB", value_parser = parse_size, value_name = "SIZE", help_heading = "Sources")]
    max_cache_size: u64,

    /// The most that is stored of one release in the management cluster; a larger one depends on its source
    #[arg(long, default_value = "16MiB", value_parser = parse_stored_size, value_name = "SIZE", help_heading = "Sources")]
    max_stored_content: u64,

    /// How long stored content stays once nothing needs it
    #[arg(long, default_value = "10m", value_parser = parse_interval, value_name = "DURATION", help_heading = "Sources")]
    stored_content_grace: Duration,

    /// Fetch charts of repositories that start with PREFIX, or of any for *, from URL (repeatable)
    #[arg(long, value_name = "PREFIX=URL", help_heading = "Sources")]
    chart_mirror: Vec<Mirror>,

    /// Refuse a spec.source outside these, such as `github://acme` (repeatable)
    #[arg(long, value_name = "PREFIX", value_parser = parse_prefix, help_heading = "Trust")]
    allowed_source: Vec<String>,

    /// Let class charts create Secrets, an RBAC kind, one of the operator's kinds or a cluster-scoped kind (repeatable)
    #[arg(
        long,
        value_name = "KIND[.GROUP]",
        value_delimiter = ',',
        help_heading = "Trust"
    )]
    allow_class_kind: Vec<String>,

    /// Let class charts create objects in this namespace too (repeatable)
    #[arg(
        long,
        value_name = "NAMESPACE",
        value_delimiter = ',',
        help_heading = "Trust"
    )]
    allow_class_namespace: Vec<String>,

    /// Stacks to work on at once
    #[arg(
        long,
        default_value = "10",
        value_name = "N",
        help_heading = "Concurrency"
    )]
    clusterstack_concurrency: NonZeroU16,

    /// Releases to work on at once
    #[arg(
        long,
        default_value = "4",
        value_name = "N",
        help_heading = "Concurrency"
    )]
    clusterstackrelease_concurrency: NonZeroU16,

    /// Clusters to work on at once
    #[arg(
        long,
        default_value = "64",
        value_name = "N",
        help_heading = "Concurrency"
    )]
    clusteraddon_concurrency: NonZeroU16,

    /// Requests a second to the management cluster; 0 or less for no limit
    #[arg(
        long,
        default_value_t = 0.0,
        allow_negative_numbers = true,
        value_name = "N",
        help_heading = "Concurrency"
    )]
    pub(super) qps: f32,

    /// Requests that may go at once, before --qps applies
    #[arg(
        long,
        default_value_t = 100,
        value_name = "N",
        help_heading = "Concurrency"
    )]
    pub(super) burst: u16,

    #[command(flatten)]
    pub(super) log: LogArgs,

    #[command(flatten)]
    pub(super) management: ManagementArgs,

    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum SourceKind {
    #[default]
    #[value(alias = "")]
    Github,
    Oci,
}

fn parse_interval(text: &str) -> Result<Duration, Failure> {
    let duration = parse_duration(text)?;
    let is_sane = (Duration::from_millis(100)..=Duration::from_hours(24 * 366)).contains(&duration);
    is_sane
        .then_some(duration)
        .ok_or_else(|| "it must be between 100ms and a year".into())
}

fn parse_stored_size(text: &str) -> Result<u64, Failure> {
    // The rest is room for the archive's headers.
    let (size, most) = (parse_size(text)?, u64::from(MAX_ENTRY_BYTES / 2));
    (size <= most)
        .then_some(size)
        .ok_or_else(|| format!("it must be at most {}", Size(most)).into())
}

fn parse_prefix(text: &str) -> Result<String, Failure> {
    let schemes = ["github://", "oci://", "https://", "http://"];
    let is_known = schemes.iter().any(|scheme| text.starts_with(scheme));
    let advice = "it must start with github://, oci:// or the URL of an API";
    is_known.then(|| text.into()).ok_or_else(|| advice.into())
}

impl Args {
    pub(super) fn controller_settings(&self) -> controller::Settings {
        controller::Settings {
            namespace: self
                .namespace
                .clone()
                .filter(|namespace| !namespace.is_empty()),
            scope: Scope::new(&self.shard_selector, &self.watch_filter),
            shard: self.shard_selector.shard_name(),
            allowed_sources: self.allowed_source.clone(),
            max_stored_content: self.max_stored_content,
            stored_content_grace: self.stored_content_grace,
            class_policy: ClassPolicy {
                kinds: self.allow_class_kind.clone(),
                namespaces: self.allow_class_namespace.clone(),
            },
            addon: addon::Settings {
                drift_interval: self.drift_interval,
                hook_timeout: self.helm_hook_timeout,
                ..addon::Settings::new(self.limits.limits())
            },
            watches_workloads: self.watch_workloads,
            stack_concurrency: self.clusterstack_concurrency.get().into(),
            release_concurrency: self.clusterstackrelease_concurrency.get().into(),
            addon_concurrency: self.clusteraddon_concurrency.get().into(),
        }
    }

    pub(super) fn source_settings(&self) -> Result<source::Settings, Failure> {
        Ok(source::Settings {
            default: self.default_source()?,
            cache_dir: self.cache_dir.clone().unwrap_or_else(default_cache_dir),
            cache_bytes: self.max_cache_size,
            mirrors: self.chart_mirror.clone(),
            limits: self.limits.limits(),
            github_api_url: github_api_url()?,
            ..source::Settings::default()
        })
    }

    fn default_source(&self) -> Result<Option<DefaultSource>, Failure> {
        if self.local {
            return Ok(Some(DefaultSource::Folder(self.release_dir.clone())));
        }
        if self.source == SourceKind::Oci {
            return environment::default_oci_source().map(Some);
        }
        environment::default_github_source()
    }
}

fn default_cache_dir() -> PathBuf {
    let caches = variable("XDG_CACHE_HOME").map(PathBuf::from);
    let caches = caches.or_else(|| Some(PathBuf::from(variable("HOME")?).join(".cache")));
    caches
        .unwrap_or_else(std::env::temp_dir)
        .join("clusterstack")
}
