//! The flags of the decision log, which the gateway and Envoy's service share.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use tollgate_engine::DecisionLog;

#[derive(clap::Args)]
pub(crate) struct DecisionLogFlags {
    /// Append a JSON line for each denial and fallback to this file, or to standard output for -
    #[arg(long, env = "TOLLGATE_DECISION_LOG", value_name = "FILE|-")]
    decision_log: Option<PathBuf>,
    /// Put allowed requests in the decision log too
    #[arg(long, env = "TOLLGATE_DECISION_LOG_ALL", value_parser = BoolishValueParser::new())]
    decision_log_all: bool,
}

impl DecisionLogFlags {
    pub(crate) fn open(&self) -> anyhow::Result<Option<DecisionLog>> {
        let Some(path) = &self.decision_log else {
            ensure!(
                !self.decision_log_all,
                "--decision-log-all needs --decision-log"
            );
            return Ok(None);
        };
        let log = DecisionLog::open(path, self.decision_log_all)
            .with_context(|| format!("cannot open the decision log {}", path.display()))?;
        Ok(Some(log))
    }
}
