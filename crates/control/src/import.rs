//! Reads clients from CSV, as spreadsheets and billing systems save it.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord, Trim};
use tollgate_rules::RuleSet;

use crate::db::clients::Entry;
use crate::problem::{Outcome, Problem};
use crate::service::MAX_CLIENTS;

const SEPARATORS: [u8; 4] = *b",;\t|";
const COLUMNS: [&str; 3] = ["client", "tier", "account"];
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 50;
const MAX_ID_BYTES: usize = 4096;

/// Where things are in a file.
struct Layout {
    separator: u8,
    /// The rows that are no clients, up to and with the header.
    skipped: usize,
    columns: [Option<usize>; 3],
    width: usize,
}

/// Checks one client. No message shows its id.
pub(crate) fn entry(
    rules: &RuleSet,
    id: &str,
    tier: &str,
    account: Option<&str>,
) -> Result<Entry, String> {
    let id = id.trim();
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains(char::is_control) {
        return Err(format!(
            "a client's id must have 1 to {MAX_ID_BYTES} bytes, and no control characters"
        ));
    }
    let account = account.filter(|account| !account.trim().is_empty());
    let member = rules.member(tier, account).or_else(|unknown| {
        let mut alike = rules
            .tiers()
            .filter(|name| name.eq_ignore_ascii_case(tier.trim()));
        alike
            .next()
            .filter(|_| alike.next().is_none())
            .map_or(Err(unknown), |tier| rules.member(tier, account))
    })?;
    Ok(Entry {
        digest: rules.client_id(id),
        id: id.into(),
        member,
    })
}

/// The rows that are not empty, each with the byte at which the one before it ended.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut reader = ReaderBuilder::new();
    reader
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(separator);
    // Nothing can go wrong in text that is in memory, with rows of any length.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    let filled = records.filter(|row| row.iter().any(|cell| !cell.is_empty()));
    filled.map(|row| (row.position().map_or(0, |place| place.byte() as usize), row))
}

/// The line of the first thing at or after a byte. Lines may end in any of the three ways.
fn line_at(text: &str, byte: usize) -> usize {
    let before = &text[..text.len() - text[byte..].trim_start_matches(['\r', '\n']).len()];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}

fn is_named(cell: &str, column: &str) -> bool {
    let name = cell.to_ascii_lowercase().replace([' ', '_', '-', '"'], "");
    name.strip_suffix("id").unwrap_or(&name) == column || (column, &*name) == ("tier", "plan")
}

fn layout(text: &str) -> Outcome<Layout> {
    let head = &text[..text.floor_char_boundary(1 << 20)];
    for separator in SEPARATORS {
        for (index, (byte, row)) in rows(head, separator).take(MAX_TITLE_ROWS).enumerate() {
            let found = COLUMNS.map(|column| {
                (0..row.len())
                    .filter(|at| is_named(&row[*at], column))
                    .collect::<Vec<_>>()
            });
            if found[..2].iter().any(Vec::is_empty) {
                continue;
            }
            if let Some(twice) = found.iter().position(|places| places.len() > 1) {
                return Err(Problem::at_line(
                    line_at(text, byte),
                    format_args!("two columns could be the {}", COLUMNS[twice]),
                ));
            }
            let columns = found.map(|places| places.first().copied());
            return Ok(Layout {
                separator,
                skipped: index + 1,
                columns,
                width: row.len(),
            });
        }
    }
    let splits = |separator: &u8| {
        rows(head, *separator)
            .next()
            .is_some_and(|(_, row)| row.len() > 1)
    };
    let separator = SEPARATORS.into_iter().find(splits).unwrap_or(b',');
    Ok(Layout {
        separator,
        skipped: 0,
        columns: [0, 1, 2].map(Some),
        width: 3,
    })
}

/// As in `1.23457E+15`, whose last digits are gone.
fn is_rounded_number(id: &str) -> bool {
    id.split_once("E+")
        .or(id.split_once("e+"))
        .is_some_and(|(digits, power)| {
            digits.replace(',', ".").parse::<f64>().is_ok() && power.parse::<u8>().is_ok()
        })
}

/// A cell, without the quotes that a space before them has kept from being taken as quotes.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(cell)
}

pub(crate) fn decode(bytes: &[u8]) -> Outcome<Cow<'_, str>> {
    let (text, _, is_faulty) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_faulty) {
        Some(byte) => Err(Problem::at_line(
            line_at(&text, byte),
            "this is not UTF-8: save the file as UTF-8",
        )),
        None => Ok(text),
    }
}

/// Every client in a file, in the database's order, or the first fault.
pub(crate) fn read(text: &str, rules: &RuleSet) -> Outcome<Vec<Entry>> {
    let Layout {
        separator,
        skipped,
        columns,
        width,
    } = layout(text)?;
    let is_tier = |cell: Option<&str>| {
        cell.is_some_and(|cell| entry(rules, "id", unquoted(cell.trim()), None).is_ok())
    };
    let tier_at = columns[1].unwrap_or_default();
    if let Some((byte, _)) = rows(text, separator)
        .take(skipped.saturating_sub(1))
        .find(|(_, row)| is_tier(row.get(tier_at)))
    {
        return Err(Problem::at_line(
            line_at(text, byte),
            "this client is above the header",
        ));
    }
    let holds_rows = |cell: &str| {
        cell.contains(['\r', '\n'])
            && cell
                .split(['\r', '\n'])
                .any(|line| is_tier(line.split(char::from(separator)).nth(tier_at)))
    };
    let check = |row: &StringRecord| {
        let [id, tier, account] =
            columns.map(|at| unquoted(at.and_then(|at| row.get(at)).unwrap_or_default()));
        match () {
            () if row.iter().skip(width).any(|cell| !cell.is_empty()) => {
                Err(format!("this row has more than {width} columns"))
            }
            () if row.iter().any(holds_rows) => Err("a quote is not closed".into()),
            () if tier.is_empty() => Err("this row has no tier".into()),
            () if is_rounded_number(id) => {
                Err("a spreadsheet has rounded this id: format the column as text".into())
            }
            () => entry(rules, id, tier, Some(account)),
        }
    };
    let mut entries = Vec::new();
    for (byte, row) in rows(text, separator).skip(skipped) {
        let hint = if skipped == 0 && entries.is_empty() {
            " (a header must name the columns client and tier)"
        } else {
            ""
        };
        let entry = if entries.len() < MAX_CLIENTS {
            check(&row)
        } else {
            Err(format!("there may be {MAX_CLIENTS} clients at most"))
        };
        entries.push((
            entry.map_err(|cause| Problem::at_line(line_at(text, byte), cause + hint))?,
            byte,
        ));
    }
    let &(_, last) = entries
        .last()
        .ok_or_else(|| Problem::invalid("the file has no clients"))?;
    if text[last..].matches('"').count() % 2 == 1 && text[last..].trim().contains(['\r', '\n']) {
        return Err(Problem::at_line(
            line_at(text, last),
            "a quote is not closed",
        ));
    }
    entries.sort_unstable_by_key(|(entry, byte)| (entry.digest, *byte));
    let clashes = entries
        .array_windows()
        .filter(|[(a, _), (b, _)]| a.digest == b.digest && a.member != b.member);
    if let Some([(_, first), (_, second)]) = clashes.min_by_key(|[_, (_, byte)]| *byte) {
        let cause = format!(
            "line {} gives this client another tier or account",
            line_at(text, *first)
        );
        return Err(Problem::at_line(line_at(text, *second), cause));
    }
    Ok(entries.into_iter().map(|(entry, _)| entry).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn import(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
        let rules =
            RuleSet::parse(r#"rules = [{ name = "api", tiers = { pro = [], free = [] } }]"#)
                .unwrap();
        let entries = decode(bytes.as_ref())
            .and_then(|text| read(&text, &rules))
            .map_err(|problem| problem.detail)?;
        let mut lines: Vec<_> = entries
            .iter()
            .map(|it| format!("{} {} {:?}", it.id, it.member.tier, it.member.account))
            .collect();
        lines.sort();
        lines.dedup();
        Ok(lines)
    }

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let expected = Ok(vec![
            r#"007 pro Some("Café, Inc")"#.to_owned(),
            "k2 free None".into(),
        ]);
        for text in [
            "client,tier,account\n007,pro,\"Café, Inc\"\nk2,free,\n",
            "007,pro,\"Café, Inc\"\nk2,free",
            "\u{feff}Client;Tier;Account\r\n007;PRO;Café, Inc\r\n;;\r\n\r\n k2 ; Free ;\r\n",
            "sep=;\rPlans, December\r\rAccount ID;Note;Plan;Client ID\rCafé, Inc;\"two\rlines\";pro;007\r;;free;k2\r",
            "\t\t\t\n\tclient\ttier\taccount\n\t007\tpro\tCafé, Inc\t\n\tk2\tfree\n\tk2\tfree\n",
            "\"client\"| \"tier\"| \"account\"\n\"007\"| \"pro\"| \"Café, Inc\"\n\"k2\"| \"free\"| \"\"",
        ] {
            assert_eq!(import(text), expected, "{text}");
            let wide = "\u{feff}"
                .encode_utf16()
                .chain(text.trim_start_matches('\u{feff}').encode_utf16());
            assert_eq!(
                import(wide.flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_faulty_row_is_named_by_its_line() {
        for (text, complaint) in [
            (
                &b"client,tier\r\n\r\nk1,pro\r\n\r\nk2,gold\r\n"[..],
                "line 5: the tier \"gold\"",
            ),
            (b"client,tier\rk1,pro\rk2\r", "line 3: this row has no tier"),
            (b"client,tier\n,pro\n", "line 2: a client's id"),
            (
                b"client,tier,account\nk1,pro,Acme, Inc\n",
                "line 2: this row has more than 3",
            ),
            (
                b"k1,pro\nk2,pro\nk1,free\n",
                "line 3: line 1 gives this client another",
            ),
            (
                b"client,tier\n1.23457E+15,pro\n",
                "line 2: a spreadsheet has rounded",
            ),
            (
                b"client,tier,note\nk1,pro,\"oops\nk2,pro,\n",
                "line 2: a quote is not closed",
            ),
            (
                b"client,tier,account\nk1,pro,\nk2,pro,Caf\xe9\n",
                "line 3: this is not UTF-8",
            ),
            (
                b"client,tier,plan\nk1,pro,pro\n",
                "line 1: two columns could be the tier",
            ),
            (b"key,level\nk1,pro\n", "line 1: the tier \"level\""),
            (
                b"client,tier,note\nk1,pro,\"5 inch\nk2,pro,6\"\nk3,pro,\n",
                "line 2: a quote is not closed",
            ),
            (
                b"k1,pro\nclient,tier\nk2,pro\n",
                "line 1: this client is above",
            ),
            (b"client,tier\n", "the file has no clients"),
        ] {
            let said = import(text).unwrap_err();
            assert!(said.starts_with(complaint), "{said}");
        }
    }
}
