//! Finds the format string in what someone has pasted from nginx.conf.

/// The string itself, from any of these. It is `None` if a quote is not closed.
///
/// - `$remote_addr "$request"`
/// - `'$remote_addr ' '"$request"'`
/// - `log_format main escape=json '$remote_addr ' '"$request"';`
pub(super) fn format_string(pasted: &str) -> Option<String> {
    let pasted = pasted.trim();
    if !is_configuration(pasted) {
        return Some(unescape(pasted));
    }
    let mut rest = pasted;
    let mut format = String::new();
    loop {
        rest = rest.trim_start();
        match rest.chars().next() {
            None | Some(';') => return Some(format),
            Some('#') => rest = rest.split_once('\n').unwrap_or_default().1,
            Some(quote @ ('\'' | '"')) => {
                let inside = &rest[1..];
                let end = closing_quote(inside, quote)?;
                format += &unescape(&inside[..end]);
                rest = &inside[end + 1..];
            }
            Some(_) => {
                let end = rest.find(|c: char| c.is_whitespace() || c == ';');
                let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
                // The other words are `log_format`, the format's name, and `escape=`.
                if word.contains('$') {
                    format += &unescape(word);
                }
                rest = after;
            }
        }
    }
}

/// Whether the text is in the syntax of nginx.conf. A bare format may start with `"` too.
fn is_configuration(text: &str) -> bool {
    if text.starts_with("log_format") {
        return true;
    }
    let is_name = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_-=".contains(c);
    let strings = text.trim_start_matches(is_name);
    let follows_equals_sign = text[..text.len() - strings.len()].ends_with('=');
    let is_one_string = strings.ends_with('"') && strings.matches('"').count() == 2;
    match strings.chars().next() {
        _ if follows_equals_sign => false,
        Some('\'') => true,
        Some('"') => is_one_string || strings.ends_with(';') || strings.contains("\\\""),
        _ => false,
    }
}

fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return Some(index);
        }
        if character == '\\' {
            characters.next();
        }
    }
    None
}

fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            plain.push(character);
            continue;
        }
        match characters.next() {
            Some('t') => plain.push('\t'),
            Some('n') => plain.push('\n'),
            Some(escaped @ ('"' | '\'' | '\\')) => plain.push(escaped),
            other => {
                plain.push('\\');
                plain.extend(other);
            }
        }
    }
    plain
}
