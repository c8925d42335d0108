//! `tollgate control`, the rules service.

mod audit;
mod blocks;
mod database;
mod dry_run;
mod explain;
mod fixture;
mod importing;
mod listing;
mod metrics;
mod overrides;
mod reports;
mod rules;
mod store;
mod tls;
mod tokens;
mod usage;
mod users;

/// The tier `free` has 2 requests a day, and `pro` has 5.
const RULES: &str = r#"# Plans
client = ["header:x-api-key", "ip"]
default_tier = "free"
[[rules]]
name = "api"
limits = ["2/day log"]
tiers.pro = ["5/day log"]
"#;
