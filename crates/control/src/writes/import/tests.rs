//! What others see and may do while an import is pending, and after it has ended either way.

use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use tollgate_net::Secrets;
use tollgate_rules::Update;

use super::*;
use crate::db::{accounts, changes};
use crate::feed::update_for;
use crate::roles::Caller;
use crate::tokens::Tokens;

const RULES: &str = r#"client = ["header:x-api-key"]
    rules = [{ name = "api", tiers = { old = [], new = [], own = [] } }]"#;
const IDS: [&str; 5] = ["changed", "same", "removed", "added", "unlisted"];
const BEFORE: &str = "client,tier,account,billing_start
    changed,old,acme,2026-01-01\nsame,old\nremoved,old\nunlisted,old";
const FILE: &str = "client,tier,account,billing_start
    changed,new,acme,2026-02-02\nsame,old\nremoved,new\nadded,new";

fn open(folder: &TempDir) -> Arc<Control> {
    let tokens = Tokens::new(Secrets::fixed("admin"), None);
    Control::open(&folder.path().join("tollgate.db"), tokens, None).unwrap()
}

fn upload(control: &Control, text: &str) -> Upload {
    let mut upload = Upload::new_in(control.folder()).unwrap();
    upload.append(text.as_bytes()).unwrap();
    upload
}

fn import(control: &Control, text: &str) -> ImportSummary {
    let options = ImportOptions::default();
    control
        .import_clients(&Caller::admin_token(), upload(control, text), &options)
        .unwrap()
}

fn set_rules(control: &Control, text: &str) {
    let caller = Caller::admin_token();
    control
        .set_rules(&caller, text.into(), None, |_| true)
        .unwrap();
}

/// Writes an entry in a tier, or removes it.
fn set_tier(control: &Control, id: &str, tier: Option<&str>) {
    let written = control.write(|db, change, active| {
        Ok(match tier {
            Some(tier) => {
                let entry = Entry::new(&active.rules, id, tier, None).unwrap();
                clients::put(db, change, &entry)?
            }
            None => clients::remove(db, change, active.rules.client_id(id))?,
        })
    });
    assert!(written.unwrap());
}

fn prepare(folder: &TempDir) -> (Arc<Control>, StagedFile, RuleSet) {
    let control = open(folder);
    set_rules(&control, RULES);
    import(&control, BEFORE);
    set_tier(&control, "removed", None);
    let rules = RuleSet::parse(RULES).unwrap();
    let file = import::stage(upload(&control, FILE), &ImportOptions::default(), &rules).unwrap();
    (control, file, rules)
}

/// What a gateway holds.
struct Gateway {
    rules: RuleSet,
    since: Option<u64>,
}

impl Gateway {
    fn new() -> Gateway {
        Gateway {
            rules: RuleSet::parse(RULES).unwrap(),
            since: None,
        }
    }

    fn poll(&mut self, control: &Control) -> String {
        let position = serde_json::from_value(json!({ "since": self.since, "format": 2 }));
        let bytes = update_for(control, position.unwrap()).unwrap().unwrap();
        let update = Update::decode(&bytes).unwrap();
        self.rules = self
            .rules
            .clone()
            .with_update(&self.rules, &update)
            .unwrap();
        self.since = Some(update.change_id);
        let tier_of = |id| match self.rules.assignment_of(self.rules.client_id(id)) {
            Some(assignment) => assignment.tier.as_str(),
            None => "-",
        };
        IDS.map(tier_of).join(" ")
    }
}

/// Checks the tiers of `IDS` for a reader, a gateway that follows, and one that starts.
#[track_caller]
fn assert_tiers(control: &Control, gateway: &mut Gateway, expected: &str) {
    let db = control.open_reader().unwrap();
    let tier_of = |id| match clients::get(&db, gateway.rules.client_id(id)).unwrap() {
        Some(assignment) => assignment.tier,
        None => "-".into(),
    };
    assert_eq!(IDS.map(tier_of).join(" "), expected);
    let count = expected.split(' ').filter(|tier| *tier != "-").count();
    assert_eq!(clients::count(&db).unwrap(), count as i64);
    assert_eq!(gateway.poll(control), expected);
    assert_eq!(Gateway::new().poll(control), expected);
}

fn start_of_acme(control: &Control) -> Option<String> {
    accounts::billing_start(&control.open_reader().unwrap(), "acme").unwrap()
}

#[test]
fn nothing_shows_until_the_end_and_then_all_does() {
    let folder = tempfile::tempdir().unwrap();
    let (control, file, rules) = prepare(&folder);
    let mut steady = Gateway::new();
    let mut idle = Gateway::new();
    idle.poll(&control);

    let import = Import::begin(&control, &file, &rules).unwrap();
    import.write_rows().unwrap();
    assert_tiers(&control, &mut steady, "old old - - old");
    set_tier(&control, "unlisted", Some("own"));
    assert_tiers(&control, &mut steady, "old old - - own");
    assert_eq!(start_of_acme(&control).unwrap(), "2026-01-01");

    assert_eq!(import.publish(&Caller::admin_token()).unwrap().changed, 3);
    assert_tiers(&control, &mut steady, "new old new new own");
    clean_up(&control).unwrap();
    assert_tiers(&control, &mut idle, "new old new new own");
    assert_eq!(start_of_acme(&control).unwrap(), "2026-02-02");
}

#[test]
fn a_write_during_an_import_wins_whichever_comes_to_the_client_first() {
    for is_import_first in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let (control, file, rules) = prepare(&folder);
        let mut gateway = Gateway::new();
        let import = Import::begin(&control, &file, &rules).unwrap();
        if is_import_first {
            import.write_rows().unwrap();
        }
        set_tier(&control, "changed", None);
        set_tier(&control, "added", Some("new"));
        set_tier(&control, "same", Some("own"));
        if !is_import_first {
            import.write_rows().unwrap();
        }
        assert_tiers(&control, &mut gateway, "- own - new old");
        import.publish(&Caller::admin_token()).unwrap();
        assert_tiers(&control, &mut gateway, "- own new new old");
    }
}

#[test]
fn a_crash_undoes_a_pending_import_and_keeps_the_writes_made_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let (control, file, rules) = prepare(&folder);
    let mut gateway = Gateway::new();
    gateway.poll(&control);
    let pending = Import::begin(&control, &file, &rules).unwrap();
    pending.write_rows().unwrap();
    set_tier(&control, "removed", Some("own"));
    drop(control);

    let control = open(&folder);
    assert_tiers(&control, &mut gateway, "old old own - old");
    assert_eq!(start_of_acme(&control).unwrap(), "2026-01-01");
    assert_eq!(import(&control, FILE).changed, 3);
    assert_tiers(&control, &mut gateway, "new old new new old");
}

#[test]
fn an_import_is_undone_if_the_rules_change_under_it() {
    for (new_rules, cause) in [
        (RULES.replace("new", "other"), "lost the tier \"new\""),
        (RULES.replace("header:", "lowercase:header:"), "read ids"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (control, file, rules) = prepare(&folder);
        let import = Import::begin(&control, &file, &rules).unwrap();
        import.write_rows().unwrap();
        set_rules(&control, &new_rules);
        assert!(
            import
                .publish(&Caller::admin_token())
                .unwrap_err()
                .detail
                .contains(cause)
        );
        clean_up(&control).unwrap();
        assert_tiers(&control, &mut Gateway::new(), "old old - - old");
    }
}

#[test]
fn a_billing_start_stays_until_a_file_with_that_column_takes_it_away() {
    let folder = tempfile::tempdir().unwrap();
    let (control, ..) = prepare(&folder);
    assert_eq!(import(&control, "changed,old,acme").changed, 0);
    import(
        &control,
        "client,tier,account,billing_start\nadded,old,acme,",
    );
    assert_eq!(start_of_acme(&control).unwrap(), "2026-01-01");
    import(
        &control,
        "client,tier,account,billing_start\nchanged,old,acme,",
    );
    assert_eq!(start_of_acme(&control), None);
}

#[test]
fn another_write_gets_in_between_two_turns() {
    let folder = tempfile::tempdir().unwrap();
    let (control, ..) = prepare(&folder);
    let give_up = Instant::now() + Duration::from_secs(60);
    std::thread::scope(|scope| {
        let mut first_change = None;
        let result = in_turns(&control, |db, _| {
            let latest = changes::latest(db)?.map(|change| change.seq);
            if first_change.is_none() {
                first_change = latest;
                scope.spawn(|| set_tier(&control, "same", Some("own")));
            }
            assert!(Instant::now() < give_up, "the other write never had a turn");
            Ok(latest != first_change)
        });
        result.unwrap();
    });
}

#[test]
fn the_audit_log_has_the_summary_and_each_changed_client() {
    let folder = tempfile::tempdir().unwrap();
    let (control, ..) = prepare(&folder);
    import(&control, "same,old\nunlisted,new");
    let sql = "SELECT concat_ws(' ', user, action, client, old_value, new_value) FROM audit
               ORDER BY id DESC LIMIT 2";
    let db = control.open_reader().unwrap();
    let mut query = db.prepare(sql).unwrap();
    let rows = query.query_map([], |row| row.get(0)).unwrap();
    let latest: Vec<String> = rows.map(Result::unwrap).collect();
    let summary = r#"admin token import {"changed":1,"imported":2}"#;
    let plan = r#"admin token plan unlisted {"tier":"old"} {"tier":"new"}"#;
    assert_eq!(latest, [summary, plan]);
}
