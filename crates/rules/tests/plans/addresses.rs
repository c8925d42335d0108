//! `address_from`, `hashed` and `lowercase:`.

use tollgate_rules::RuleSet;

use crate::support::{keys_of, plan, with_one_rule};

fn address(address_from: &str, peer: &str, headers: &[&str]) -> String {
    let settings = format!("trusted_proxies = ['10.0.0.0/8']\naddress_from = '{address_from}'");
    let line = plan(
        &with_one_rule(&settings, ""),
        &format!("GET / {peer}"),
        headers,
    );
    line.replace("rl:ip=", "").replace(" r*1@1", "")
}

#[test]
fn a_header_of_ones_choice_gives_the_address_only_behind_a_trusted_proxy() {
    for (headers, expected) in [
        (
            &["a:192.0.2.1", "x-forwarded-for:192.0.2.9"][..],
            "192.0.2.1",
        ),
        (&["a:192.0.2.9", "a:192.0.2.1:443"], "192.0.2.1"),
        (&["a:[2001:db8::1]:443"], "2001:db8::/64"),
        (&["a:2001:db8:0:0:1:2:3:4:46532"], "2001:db8::/64"),
        (&["a:nonsense"], "10.0.0.1"),
        (&["x-forwarded-for:192.0.2.9"], "10.0.0.1"),
    ] {
        assert_eq!(address("header:A", "10.0.0.1", headers), expected);
    }
    assert_eq!(
        address("header:a", "192.0.2.7", &["a:192.0.2.1"]),
        "192.0.2.7"
    );
}

#[test]
fn forwarded_is_read_from_its_end_whatever_the_client_put_first() {
    for (value, expected) in [
        (
            "for=192.0.2.9, For=192.0.2.1;proto=https, for=10.0.0.2",
            "192.0.2.1",
        ),
        (r#"by=x;for="[2001:db8::1]:4711""#, "2001:db8::/64"),
        (r#"for="192.0.2.1:_hidden""#, "192.0.2.1"),
        (r#"for=192.0.2.9;x=", for=192.0.2.1"#, "192.0.2.1"),
        (r#"for=192.0.2.1;host="a\",for=192.0.2.9;b""#, "192.0.2.1"),
        ("for=192.0.2.9, for=unknown", "10.0.0.1"),
    ] {
        let header = format!("forwarded:{value}");
        assert_eq!(
            address("forwarded", "10.0.0.1", &[&header]),
            expected,
            "{value}"
        );
    }
}

#[test]
fn a_hashed_id_is_in_no_key_and_is_still_looked_up() {
    let settings = "client = ['header:k']\nhashed = ['header:k']\nclients.key-7f3a-s3cret = 'pro'";
    let text = with_one_rule(settings, "tiers.pro = ['9/s']");
    let line = plan(&text, "GET / 10.0.0.1", &["k:key-7f3a-s3cret"]);
    // The hash is the start of the SHA-256 of `name:key-7f3a-s3cret`.
    let key = "rl:header.k=key+e9b86900229fab44fcc77468e29b72e8";
    assert_eq!(line, format!("{key} r*1@9"));
    let rules = RuleSet::parse(&text).unwrap();
    assert!(keys_of(&rules, "key-7f3a-s3cret").contains(&key.to_owned()));
    assert_eq!(
        keys_of(&rules, "key+e9b86900229fab44fcc77468e29b72e8"),
        [key]
    );

    let text = with_one_rule("hashed = ['header:k']", "by = ['lowercase:header:k']");
    let line = plan(&text, "GET / 10.0.0.1", &["k:ABC"]);
    assert!(line.starts_with("rl:header.k=+"), "{line}");
    let keys = keys_of(&RuleSet::parse(&text).unwrap(), "Abc");
    assert_eq!(format!("{} r*1@1", keys[0]), line);
}

#[test]
fn a_lowercase_client_is_listed_in_any_case() {
    let settings = "client = ['lowercase:query:u']\nclients.'Émile' = 'pro'";
    let rules = with_one_rule(settings, "tiers.pro = ['9/s']");
    let line = plan(&rules, "GET /?u=+%C3%89MILE%00 10.0.0.1", &[]);
    assert_eq!(line, "rl:query.u=%C3%A9mile r*1@9");
}
