//! A number with its noun, for messages.

/// Such as `1 rule` or `2 rules`. The noun's plural must be regular.
pub fn plural(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
