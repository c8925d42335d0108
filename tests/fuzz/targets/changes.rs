//! A replica equals its owner after any commands, in either format of changes. After that, it takes
//! or refuses any chunk, and what it holds can still be copied.
//!
//! The input is a byte for the number of commands, three bytes for each, and then the chunk.

#![no_main]

use tollgate_core::{ALGORITHMS, Limit, Operation, Request, Time, Window};
use tollgate_store::{ChangeFormat, Chunk, KeyReport, LoadMode, Sink, Store};

const STORE_BYTES: usize = 16 << 20;
const KEY: &[u8] = b"k";
const WINDOW_MS: u64 = 1000;

struct Replica {
    store: Store,
    format: ChangeFormat,
}

impl Sink for Replica {
    fn wants(&self, _: u16) -> bool {
        true
    }

    fn format(&self, _: u16) -> ChangeFormat {
        self.format
    }

    fn push(&mut self, _: u16, at: Time, saved: &[u8]) {
        let mut bytes = Vec::new();
        Chunk::begin(at, &mut bytes);
        bytes.extend_from_slice(saved);
        let chunk = Chunk::parse(&bytes).unwrap();
        self.store
            .load(chunk, at, LoadMode::Replace, |_| true)
            .unwrap();
    }
}

fn new_store() -> Store {
    Store::repeatable(STORE_BYTES, 1, 1, |_| 0)
}

fn contents(store: &Store, now: Time) -> KeyReport {
    let mut report = store.inspect(store.key(KEY), now);
    report
        .counters
        .sort_by_key(|counter| (counter.algorithm as u8, counter.name.clone()));
    report
}

fn run_command(owner: &Store, command: u8, counter: u8, amount: u8, now: Time) {
    let key = owner.key(KEY);
    let name = (counter / 8).to_string();
    let algorithm = ALGORITHMS[usize::from(counter) % ALGORITHMS.len()];
    let limit = Limit::new(algorithm, 100, Window::from_millis(WINDOW_MS).unwrap()).unwrap();
    let mut request = Request::new(limit.with_name(name.clone()).unwrap());
    request.set_cost(amount.into()).unwrap();
    match command % 8 {
        0 => drop(owner.decide(key, Operation::Hit, &request, now)),
        1 => drop(owner.decide(key, Operation::Charge, &request, now)),
        2 => drop(owner.decide(key, Operation::Refund, &request, now)),
        3 => drop(owner.decide(key, Operation::Peek, &request, now)),
        4 => drop(owner.ban(key, amount.into(), now)),
        5 => drop(owner.unban(key, now)),
        6 => drop(owner.reset(key, Some(name.as_bytes()), now)),
        _ => drop(owner.delete(key, now)),
    }
}

/// Runs the commands on an owner, and returns its replica and the time.
fn replicate(commands: &[[u8; 3]]) -> (Store, Time) {
    let owner = new_store();
    let mut replica = Replica {
        store: new_store(),
        format: ChangeFormat::V2,
    };
    let mut now = Time(0);
    for &[command, counter, amount] in commands {
        // The command's byte also gives the pause before it, and whether a drain follows.
        now = now.plus_ms(u64::from(command / 32) * 10);
        run_command(&owner, command, counter, amount, now);
        replica.format = match command / 8 % 4 {
            0 => ChangeFormat::V1,
            1 => ChangeFormat::V2,
            _ => continue,
        };
        owner.drain_changes(now, &mut replica);
        assert_eq!(contents(&owner, now), contents(&replica.store, now));
    }
    (replica.store, now)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&count, rest)) = input.split_first() else {
        return;
    };
    let (commands, chunk) = rest.split_at(rest.len().min(3 * usize::from(count)));
    let (replica, now) = replicate(commands.as_chunks().0);

    if let Ok(chunk) = Chunk::parse(chunk) {
        let _ = replica.load(chunk, now, LoadMode::Replace, |_| true);
    }
    let mut saved = Vec::new();
    replica.save_shard(0, now, &mut saved);
    let copy = Chunk::parse(&saved).unwrap().whole_keys_only();
    new_store()
        .load(copy, now, LoadMode::Replace, |_| true)
        .unwrap();

    replica.sweep(Time(u64::MAX / 2));
    assert_eq!(replica.bytes(), 0);
});
