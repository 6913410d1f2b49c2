//! The operator's log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// The least that is logged: debug, info, warn or error
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,

    /// [default: text on a terminal, json elsewhere]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Text,
}

impl LogArgs {
    pub fn install(&self) {
        // Libraries stay silent at every level: they log URLs and bodies, which may hold secrets.
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(stderr)
            .with_target(false);
        let on_terminal = stderr().is_terminal();
        let lines = match self.log_format.unwrap_or(if on_terminal {
            Format::Text
        } else {
            Format::Json
        }) {
            Format::Json => lines
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .boxed(),
            Format::Text => lines.with_ansi(on_terminal).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(own).init();
    }
}
