//! The flags of every command that checks a release.

use std::path::PathBuf;

use super::fetch::Fetcher;
use crate::release::Checker;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct CheckArgs {
    /// Render the addons for the Cluster in this file [default: a sample]
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
}

impl CheckArgs {
    pub fn checker<'a>(&'a self, fetcher: &'a mut Fetcher) -> Checker<'a> {
        Checker {
            cluster: self.cluster.as_deref(),
            limits: fetcher.limits(),
            downloader: fetcher,
            further: None,
        }
    }
}
