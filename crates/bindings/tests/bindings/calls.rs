use std::collections::BTreeSet;
use std::sync::mpsc;
use std::thread;

use tollgate_bindings::{Completions, Limiter, Outcome, Settings};
use tollgate_node::Node;

use crate::support::{PATIENCE, decision, in_process, request, run};

#[test]
fn blocking_threads_and_an_event_loop_share_one_exact_count() {
    let node = Node::start(Default::default()).unwrap();
    let settings = Settings {
        urls: Some(vec![format!("redis://{}", node.address())]),
        timeout: Some(PATIENCE),
        ..Settings::default()
    };
    let limiter = Limiter::new(settings).unwrap();
    let hit = || limiter.hit(b"ann", request("2000/d log"));
    let (wake, woken) = mpsc::channel();
    let completions = Completions::new(move || wake.send(()).unwrap());

    let mut remaining = BTreeSet::new();
    thread::scope(|scope| {
        let block = || {
            (0..500)
                .map(|_| decision(hit()).remaining)
                .collect::<Vec<_>>()
        };
        let threads = [(); 3].map(|()| scope.spawn(block));
        // One at a time, so that the runtime changes hands again and again.
        for id in 0..500 {
            completions.spawn(id, hit());
            woken.recv_timeout(PATIENCE).unwrap();
            match &completions.take()[..] {
                [(same, Ok(Outcome::Decision(hit)))] if *same == id => {
                    remaining.insert(hit.remaining)
                }
                other => panic!("{other:?}"),
            };
        }
        remaining.extend(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap()),
        );
    });
    assert_eq!(remaining, (0..2000).collect());
}

#[test]
fn an_identity_of_any_length_has_a_counter_of_its_own() {
    let limiter = in_process();
    let long = vec![0xff; 100_000];
    let longer = vec![0xff; 100_001];
    for is_first in [true, false] {
        for key in [&[][..], &long, &longer, &long[..1024]] {
            let hit = decision(limiter.hit(key, request("1/d log")));
            assert_eq!(hit.allowed, is_first, "{} bytes", key.len());
        }
    }
}

#[test]
fn a_reservation_costs_nothing_unless_the_application_got_it() {
    let limiter = in_process();
    let reserve = || match run(limiter.reserve(b"ann", request("5/d log"), None)) {
        Outcome::Reservation(reservation) => reservation,
        other => panic!("{other:?}"),
    };
    let remaining = || decision(limiter.peek(b"ann", request("5/d log"))).remaining;
    drop(reserve());
    assert_eq!(remaining(), 5);
    reserve().hand_over();
    assert_eq!(remaining(), 4);
}

#[test]
fn a_fault_is_named_in_the_packages_own_words() {
    let error = |url: &str, ca_file: Option<&str>| {
        let settings = Settings {
            urls: Some(vec![url.to_owned()]),
            ca_file: ca_file.map(Into::into),
            ..Settings::default()
        };
        Limiter::new(settings).err().unwrap().to_string()
    };
    assert!(error("redis://127.0.0.1:0/3", None).contains("only database 0"));
    assert!(error("redis://127.0.0.1:0?timeout=2", None).contains("options"));
    assert!(error("redis://127.0.0.1:0", Some("ca.pem")).contains("rediss://"));

    let refused = in_process().hit(b"ann", request("1 concurrent")).start();
    assert!(
        refused
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("use reserve")
    );
}
