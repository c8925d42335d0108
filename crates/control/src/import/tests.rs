use serde_json::{Value, json};
use tollgate_rules::RuleSet;

use super::*;
use crate::problem::Problem;
use crate::spreadsheet::escape;

const RULES: &str = r#"rules = [{ name = "api", tiers = { pro = [], free = [] } }]"#;

/// One sorted line for each client. The file comes in pieces that split its characters.
fn import_with(bytes: &[u8], query: Value) -> Result<Vec<String>, Problem> {
    let mut upload = Upload::new_in(&std::env::temp_dir())?;
    for chunk in bytes.chunks(3 + bytes.len() / 100) {
        upload.append(chunk)?;
    }
    let options = serde_json::from_value(query).unwrap();
    let file = stage(upload, &options, &RuleSet::parse(RULES).unwrap())?;
    file.staging.read_clients(|entries| {
        let mut lines = Vec::new();
        for entry in entries {
            let entry = entry?;
            let mut words = vec![entry.id, entry.assignment.tier];
            words.extend(entry.assignment.account);
            words.extend(entry.billing_start);
            lines.push(words.join("|"));
        }
        lines.sort();
        Ok(lines)
    })
}

fn import(bytes: &[u8]) -> Result<Vec<String>, Problem> {
    import_with(bytes, json!({}))
}

fn utf16_with_bom(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
fn assert_refused_with(bytes: &[u8], query: Value, expected_start: &str) {
    let detail = import_with(bytes, query).unwrap_err().detail;
    assert!(detail.starts_with(expected_start), "{detail}");
}

#[track_caller]
fn assert_refused(bytes: &[u8], expected_start: &str) {
    assert_refused_with(bytes, json!({}), expected_start);
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let expected = ["007|pro|Café, Inc", "k2|free"];
    for text in [
        "client,tier,account\n007,pro,\"Café, Inc\"\nk2,free,\n",
        "007,pro,\"Café, Inc\"\nk2,free",
        "\u{feff}Client;Tier;Account\r\n007;PRO;Café, Inc\r\n;;\r\n\r\n k2 ; Free ;\r\n",
        "sep=;\rPlans, December\r\rAccount ID;Note;Plan;Client ID\r\
         Café, Inc;\"two\rlines\";pro;007\r;;free;k2\r",
        "\t\t\t\n\tclient\ttier\taccount\n\t007\tpro\tCafé, Inc\t\n\tk2\tfree\n\tk2\tfree\n",
        "\"client\"| \"tier\"| \"account\"\n\
         \"007\"| \"pro\"| \"Café, Inc\"\n\
         \"k2\"| \"free\"| \"\"",
    ] {
        assert_eq!(import(text.as_bytes()).expect(text), expected, "{text}");
        let utf16 = utf16_with_bom(text);
        assert_eq!(import(&utf16).expect(text), expected, "{text}");
    }
}

#[test]
fn an_invalid_row_is_reported_with_its_line() {
    assert_refused(
        b"client,tier\r\n\r\nk1,pro\r\n\r\nk2,gold\r\n",
        "line 5: the tier \"gold\"",
    );
    assert_refused(b"client,tier\rk1,pro\rk2\r", "line 3: this row has no tier");
    assert_refused(b"client,tier\n,pro\n", "line 2: a client's id");
    assert_refused(
        b"client,tier,account\nk1,pro,Acme, Inc\n",
        "line 2: this row has more than 3",
    );
    assert_refused(
        b"k1,pro\nk2,pro\nk1,free\n",
        "line 3: line 1 gives this client another",
    );
    assert_refused(
        b"client,tier\n1.23457E+15,pro\n",
        "line 2: a spreadsheet has rounded",
    );
    assert_refused(
        b"client,tier,account\nk1,pro,\nk2,pro,Caf\xe9\n",
        "line 3: this is not UTF-8",
    );
    assert_refused(b"k1,pro\n\xe9,pro\n", "line 2: this is not UTF-8");
    assert_refused(
        b"client,tier,billing_start\nk1,pro,01/02/2026\n",
        "line 2: billing_start: expected a time such as",
    );
    assert_refused(
        b"client,tier,account,billing_start\nk1,pro,a,2026-01-14\nk2,pro,a,\nk3,pro,a,2026-01-15",
        "line 4: line 2 gives this account another billing start",
    );
}

#[test]
fn a_row_of_commas_is_refused_at_its_limit() {
    let commas = ",".repeat(3 << 20);
    assert_refused(commas.as_bytes(), "line 1: this row has more than 1048576");
    let text = format!("client,tier\nk1,pro\nk2,pro{commas}\n");
    assert_refused(text.as_bytes(), "line 3: this row has more than 1048576");
}

#[test]
fn a_stray_quote_does_not_hide_the_rows_after_it() {
    assert_refused(
        b"client,tier,note\nk1,pro,\"oops\nk2,pro,\n",
        "line 2: a quote is not closed",
    );
    assert_refused(
        b"client,tier,note\nk1,pro,\"5 inch\nk2,pro,6\"\nk3,pro,\n",
        "line 2: a quote is not closed",
    );
}

#[test]
fn a_header_that_is_ambiguous_unknown_misplaced_or_alone_is_refused() {
    assert_refused(
        b"client,tier,plan\nk1,pro,pro\n",
        "line 1: two columns could be the tier",
    );
    assert_refused(b"key,level\nk1,pro\n", "line 1: the tier \"level\"");
    assert_refused(
        b"k1,pro\nclient,tier\nk2,pro\n",
        "line 1: this client is above",
    );
    assert_refused(b"client,tier\n", "the file has no clients");
}

const BILLING_EXPORT: &[u8] = b"Account ID,Org,Plan,Product,Start Date (UTC)\n\
    k1,acme,price_1,Pro,2026-01-14 09:30\n\
    k2,,price_2,,2026-02-01\n\
    ,,price_1,Pro,\n";

#[test]
fn the_query_names_the_columns_of_a_billing_export_and_says_what_a_blank_means() {
    let mut query = json!({ "client": "account_id", "tier": "Product" });
    assert_refused_with(
        BILLING_EXPORT,
        query.clone(),
        "line 3: this row has no tier",
    );
    query["blank"] = json!("skip");
    assert_eq!(
        import_with(BILLING_EXPORT, query.clone()).unwrap(),
        ["k1|pro"]
    );

    query["blank"] = json!("default");
    query["account"] = json!("Org");
    query["billing_start"] = json!("Start Date (UTC)");
    assert_eq!(
        import_with(BILLING_EXPORT, query).unwrap(),
        ["k1|pro|acme|2026-01-14T09:30Z", "k2|default|2026-02-01"]
    );

    let without_account = import_with(b"client,tier,account\nk1,pro,a", json!({ "account": "" }));
    assert_eq!(without_account.unwrap(), ["k1|pro"]);
}

#[test]
fn a_column_that_the_query_names_must_be_there() {
    assert_refused_with(
        BILLING_EXPORT,
        json!({ "client": "Key", "tier": "Product" }),
        "no header in the first 50 rows has both of the columns \"Key\" and \"Product\"",
    );
    assert_refused_with(
        BILLING_EXPORT,
        json!({ "client": "Account ID", "account": "Team" }),
        "line 1: the header has no column \"Team\"",
    );
}

#[test]
fn an_escaped_cell_is_read_as_its_text() {
    let marked = [
        "=1+1",
        "+15550100",
        "-x",
        "@a",
        "'=a",
        "\"a\"",
        "007",
        "1E+15",
        "1E5",
        "1.10",
        "123456789012",
        "=\"a\"",
    ];
    let unmarked = [
        "'a",
        "a=",
        "0",
        "12345",
        "1.5",
        "192.0.2.7",
        "nan",
        "ключ-1",
    ];
    for id in marked.into_iter().chain(unmarked) {
        assert_eq!(escape(id) != id, marked.contains(&id), "{id}");
        let text = format!("{0},pro,{0}", escape(id));
        assert_eq!(import(text.as_bytes()).unwrap(), [format!("{id}|pro|{id}")]);
    }
}

#[test]
fn a_column_that_is_passed_over_may_be_in_any_encoding() {
    let windows_1252 = b"client,tier,name\nk1,pro,M\xfcller\n";
    assert_eq!(import(windows_1252).unwrap(), ["k1|pro"]);
}

#[test]
fn a_note_of_several_lines_may_name_a_tier() {
    for text in [
        "client,tier,address\nk1,pro,\"1 Main St\nSuite 4, Free\nUSA\"\n",
        "tier,client,note\npro,k1,\"was on\nfree\nuntil May\"\n",
    ] {
        assert_eq!(import(text.as_bytes()).expect(text), ["k1|pro"]);
    }
}

#[test]
fn a_file_that_was_cut_short_downgrades_nobody() {
    assert_refused_with(
        b"client,name,tier\nk1,A,pro\nk2,B",
        json!({ "blank": "default" }),
        "line 3: the file ends before this row's tier",
    );
}

#[test]
fn an_export_of_no_clients_is_imported() {
    let export = crate::spreadsheet::EXPORT_HEADER.join(",");
    assert_eq!(import(export.as_bytes()).unwrap(), [""; 0]);
}

#[test]
fn an_id_that_is_kept_as_text_by_a_formula_is_read_as_that_text() {
    for text in [
        "client,tier\n=\"007\",pro",
        "client,tier\n\"=\"\"007\"\"\",pro",
    ] {
        assert_eq!(import(text.as_bytes()).expect(text), ["007|pro"]);
    }
}
