//! A replica equals its owner after any commands, in either format of changes. After that, it takes
//! or refuses any chunk, and what it holds can still be copied.
//!
//! The input is a byte for the number of commands, four bytes for each, and then the chunk.

#![no_main]

use tollgate_core::{ALGORITHMS, Algorithm, Limit, Operation, Request, Start, Time, Window};
use tollgate_store::{ChangeFormat, Chunk, KeyReport, LoadMode, PlainCounter, Sink, Store};

const STORE_BYTES: usize = 16 << 20;
const KEY: &[u8] = b"k";
const WINDOW_MS: u64 = 1000;
/// From this value of a command's last byte, it is on a reservation or a plain counter.
const FIRST_NEW_COMMAND: u8 = 128;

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

fn plain_counter(store: &Store, now: Time) -> Option<PlainCounter> {
    store
        .update_plain(store.key(KEY), now, |counter| *counter)
        .ok()?
}

fn request_on(counter: u8, cost: u8) -> Request {
    let name = (counter / 8).to_string();
    let algorithm = ALGORITHMS[usize::from(counter) % ALGORITHMS.len()];
    let limit = Limit::new(algorithm, 100, Window::from_millis(WINDOW_MS).unwrap()).unwrap();
    let mut request = Request::new(limit.with_name(name).unwrap());
    request.set_cost(cost.into()).unwrap();
    request
}

fn run_command(owner: &Store, command: u8, request: &Request, now: Time) {
    let key = owner.key(KEY);
    match command % 8 {
        0 => drop(owner.decide(key, Operation::Hit, request, now)),
        1 => drop(owner.decide(key, Operation::Charge, request, now)),
        2 => drop(owner.decide(key, Operation::Refund, request, now)),
        3 => drop(owner.decide(key, Operation::Peek, request, now)),
        4 => drop(owner.ban(key, request.cost(), now)),
        5 => drop(owner.unban(key, now)),
        6 => drop(owner.reset(key, Some(request.limits()[0].name()), now)),
        _ => drop(owner.delete(key, now)),
    }
}

/// The byte gives the command and one of 16 ids.
fn run_new_command(owner: &Store, byte: u8, mut request: Request, now: Time) {
    let key = owner.key(KEY);
    let id = [byte / 8 % 16];
    let amount = request.cost();
    match byte % 8 {
        0..3 => {
            request.set_id(&id).unwrap();
            request.set_keep_ms(WINDOW_MS / 2).unwrap();
            let _ = owner.decide(key, Operation::Hit, &request, now);
        }
        3 => drop(owner.settle(key, &id, Some(&request), now)),
        4 => drop(owner.cancel(key, &id, now)),
        5 => drop(owner.renew(key, &id, amount, now)),
        6 => {
            let limit = Limit::new(Algorithm::Fixed, 100, request.limits()[0].window()).unwrap();
            let request = Request::new(limit.with_start(Start::FIRST).unwrap());
            let _ = owner.decide(key, Operation::Hit, &request, now);
        }
        _ => {
            let counter = PlainCounter {
                value: i64::from(byte.cast_signed()),
                expires_at_ms: Some(now.0 / 1000 + amount),
            };
            let _ = owner.update_plain(key, now, |plain| plain.replace(counter));
        }
    }
}

/// Runs the commands on an owner, and returns its replica and the time.
fn replicate(commands: &[[u8; 4]]) -> (Store, Time) {
    let owner = new_store();
    let mut replica = Replica {
        store: new_store(),
        format: ChangeFormat::V2,
    };
    let mut now = Time(0);
    let mut has_new_state = false;
    for &[command, counter, amount, reservation] in commands {
        // The command's byte also gives the pause before it, and whether a drain follows.
        now = now.plus_ms(u64::from(command / 32) * 10);
        let request = request_on(counter, amount);
        if reservation < FIRST_NEW_COMMAND {
            run_command(&owner, command, &request, now);
        } else {
            run_new_command(&owner, reservation, request, now);
            has_new_state = true;
        }
        replica.format = match command / 8 % 4 {
            // A cluster takes no new state while it has a member that reads only the first format.
            0 if !has_new_state => ChangeFormat::V1,
            0 | 1 => ChangeFormat::V2,
            _ => continue,
        };
        owner.drain_changes(now, &mut replica);
        assert_eq!(contents(&owner, now), contents(&replica.store, now));
        assert_eq!(
            plain_counter(&owner, now),
            plain_counter(&replica.store, now)
        );
    }
    (replica.store, now)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&count, rest)) = input.split_first() else {
        return;
    };
    let (commands, chunk) = rest.split_at(rest.len().min(4 * usize::from(count)));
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

    for byte in FIRST_NEW_COMMAND..FIRST_NEW_COMMAND + 32 {
        run_new_command(&replica, byte, request_on(byte, 1), now);
    }

    let end = Time(u64::MAX / 2);
    // A plain counter need not expire.
    for key in replica.scan_all(end).flatten() {
        replica
            .update_plain(replica.key(&key), end, Option::take)
            .unwrap();
    }
    replica.sweep(end);
    assert_eq!(replica.bytes(), 0);
});
