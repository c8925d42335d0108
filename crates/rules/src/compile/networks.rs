//! Checks and compiles the `[networks]` table.

use std::sync::Arc;

use ahash::AHashMap;
use serde::Deserialize;
use toml::Spanned;
use toml::de::ValueDeserializer;

use super::document::Rows;
use super::syntax::Text;
use super::value::{CompileError, parse_value};
use crate::networks::{NetworkMap, parse_network};
use crate::ruleset::RuleSet;

pub(super) fn compile_networks(
    rows: Rows,
    rule_set: &RuleSet,
) -> Result<NetworkMap<Arc<str>>, CompileError> {
    let mut tiers = AHashMap::new();
    rows.for_each_row(|key, value| {
        let tier_name = Text::deserialize(ValueDeserializer::from(value))?;
        let network = Spanned::new(key.span(), key.into_inner().into_owned());
        let network = parse_value(&network, parse_network)?;
        let tier = rule_set
            .find_tier(tier_name.get_ref())
            .map_err(|cause| CompileError::at(&tier_name, cause))?;
        tiers.insert(network, Arc::clone(tier));
        Ok(())
    })?;
    Ok(NetworkMap::new(tiers))
}
