//! Checks and compiles a rule's `cost_from` and `cost_header`.

use super::syntax;
use super::value::{CompileError, parse_optional_list, parse_value};
use crate::cost::CostSource;
use crate::name::parse_header_name;

/// Each value of a response's body is compared with every source.
const MAX_SOURCES: usize = 16;

/// `cost_header` is a `cost_from` of one header.
pub(super) fn compile_cost_from(written: &syntax::Rule) -> Result<Vec<CostSource>, CompileError> {
    if let Some(header) = &written.cost_header {
        if written.cost_from.is_some() {
            let cause =
                r#"a rule has `cost_header` or `cost_from`: add "header:NAME" to `cost_from`"#;
            return Err(CompileError::at(header, cause));
        }
        let name = parse_value(header, parse_header_name)?;
        return Ok(vec![CostSource::Header(name)]);
    }
    let sources = parse_optional_list(&written.cost_from, CostSource::parse)?;
    let texts = written.cost_from.iter().flat_map(|list| list.get_ref());
    for (index, text) in texts.enumerate() {
        if index == MAX_SOURCES {
            return Err(CompileError::at(text, "`cost_from` has at most 16 sources"));
        }
        if sources[..index].contains(&sources[index]) {
            return Err(CompileError::quoting(
                text,
                "this source would be counted twice",
            ));
        }
    }
    Ok(sources)
}
