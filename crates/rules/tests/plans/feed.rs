//! What reaches a gateway from the rules service, in each format.

use tollgate_rules::{
    ClientChanges, FeedFormat, OverrideRecord, PublishedRules, RuleSet, TermsRecord, Update,
    Visibility,
};

use crate::terms::{file, limits, limits_at};

const CLIENTS: &str = "[clients.s3cret] # a comment
    account = 'acme'
    billing_start = '2026-01-14T00:00[America/New_York]'
    overrides.api = { limits = ['7/month from billing', '1/s token burst 3'], until = 2027-03-01 }";
const RULE: &str = "limits = ['1/month from billing']\ntiers.pro = ['2/month from billing']";
const OVERRIDDEN: &str =
    "7/month fixed from 2026-01-14T00:00[America/New_York], 1/1s token burst 3";
const LATER: &str = "2027-03-01T00:00:00Z";

fn first_update(text: &str) -> Update {
    let rules = RuleSet::parse(text).unwrap();
    Update {
        since: None,
        change_id: 1,
        rules: Some(PublishedRules::new(text, &rules).unwrap()),
        clients: ClientChanges::default(),
    }
}

fn receive(update: &Update, format: FeedFormat) -> RuleSet {
    let received = Update::decode(&update.encode(format)).unwrap();
    let rules = received.rules.as_ref().unwrap().compile().unwrap();
    rules.clone().with_update(&rules, &received).unwrap()
}

fn changed(rules: &RuleSet, clients: ClientChanges) -> RuleSet {
    let update = Update {
        since: Some(1),
        change_id: 2,
        rules: None,
        clients,
    };
    let received = Update::decode(&update.encode(FeedFormat::V2)).unwrap();
    rules.clone().with_update(rules, &received).unwrap()
}

#[test]
fn format_2_carries_terms_and_format_1_the_rest() {
    let update = first_update(&file(CLIENTS, RULE));
    assert_eq!(update.least_format(), FeedFormat::V2);
    let rules = receive(&update, FeedFormat::V2);
    assert_eq!(limits(&rules, "s3cret"), OVERRIDDEN);
    assert!(limits_at(&rules, "s3cret", LATER).starts_with("1/month fixed from 2026-01-14"));

    let rules = receive(&update, FeedFormat::V1);
    assert_eq!(limits(&rules, "s3cret"), "1/month fixed");
    assert_eq!(rules.client_count(), 1);
}

#[test]
fn no_spelling_of_a_client_leaves_its_id_or_a_comment_in_the_feed() {
    for clients in [
        "clients = { s3cret = 'default', # s3cret\n}",
        "clients.s3cret = 'default'",
        "\"cli\\u0065nts\" . s3cret . tier = 'default'",
        "[clients]\ns3cret = 'default'",
        "[ 'clients'.s3cret ]\naccount = 'a'",
    ] {
        let update = first_update(&format!("rules = [ # s3cret\n]\n{clients}"));
        assert_eq!(update.least_format(), FeedFormat::V1);
        let bytes = update.encode(FeedFormat::V2);
        assert!(
            !String::from_utf8_lossy(&bytes).contains("s3cret"),
            "{clients}"
        );
        assert_eq!(receive(&update, FeedFormat::V1).client_count(), 1);
    }
}

#[test]
fn a_tier_from_the_service_keeps_the_files_terms() {
    let rules = receive(&first_update(&file(CLIENTS, RULE)), FeedFormat::V2);
    let mut changes = ClientChanges::default();
    changes.push(rules.client_id("s3cret"), Some(("pro", None)));
    let rules = changed(&rules, changes);
    assert_eq!(limits(&rules, "s3cret"), OVERRIDDEN);
    assert!(limits_at(&rules, "s3cret", LATER).starts_with("2/month fixed from 2026-01-14"));
}

#[test]
fn terms_from_the_service_win_one_by_one_and_are_exported() {
    let text = file("ann.billing_start = 2026-01-14", "limits = ['1/s']");
    let mut update = first_update(&text);
    let rules = receive(&update, FeedFormat::V2);
    let record = TermsRecord {
        billing_start: None,
        overrides: vec![OverrideRecord {
            rule: "api".into(),
            limits: vec!["8/month from billing".into()],
            until: None,
        }],
    };
    let mut changes = ClientChanges::default();
    changes.push_terms(rules.client_id("ann"), Some(&record));
    changes.push_terms(rules.client_id("unlisted"), Some(&record));
    update.clients = changed(&rules, changes).export_service_clients();
    let rules = receive(&update, FeedFormat::V2);
    assert_eq!(limits(&rules, "ann"), "8/month fixed from 2026-01-14");
    assert_eq!(limits(&rules, "unlisted"), "8/month fixed");

    let mut changes = ClientChanges::default();
    changes.push_terms(rules.client_id("ann"), None);
    assert_eq!(limits(&changed(&rules, changes), "ann"), "1/1s sliding");
}

#[test]
fn an_unknown_section_is_skipped_and_a_cut_one_is_refused() {
    let update = first_update(&file(CLIENTS, RULE));
    let mut bytes = update.encode(FeedFormat::V2);
    bytes.extend([99, 2, b'h', b'i']);
    assert_eq!(Update::decode(&bytes), Some(update));
    bytes.pop();
    assert_eq!(Update::decode(&bytes), None);
}

#[test]
fn forward_auth_refuses_a_published_override_that_holds_places() {
    let text = file("ann.overrides.api.limits = ['2 concurrent']", "limits = []");
    let rules = receive(&first_update(&text), FeedFormat::V2);
    assert!(rules.check_usable(Visibility::RequestsOnly).is_err());
}

#[test]
fn exempt_and_denied_clients_are_sent_as_hashes() {
    let lists = "[[exempt]]\nclients = [\"s3cret\\u002da\", # note\n '''s3cret-b''']";
    let text = file("", &format!("limits = ['1/s']\n{lists}"));
    let update = first_update(&format!("deny = [{{ clients = ['s3cret-c'] }}]\n{text}"));
    let bytes = update.encode(FeedFormat::V2);
    assert!(!String::from_utf8_lossy(&bytes).contains("s3cret"));
    let rules = receive(&update, FeedFormat::V2);
    let keys = ["s3cret-a", "s3cret-b", "other"];
    assert_eq!(
        keys.map(|key| limits(&rules, key)),
        ["", "", "1/1s sliding"]
    );
}
