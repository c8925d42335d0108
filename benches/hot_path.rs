//! Times the parts of a decision, without the network.

mod tokens;

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use tollgate_core::{ALGORITHMS, Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_protocol::{MAX_REQUEST_BYTES, Replies, Scanner, parse_request};
use tollgate_store::{Key, Store};

const HIT: &[u8] =
    b"*5\r\n$6\r\nRL.HIT\r\n$16\r\nkey:000000000042\r\n$5\r\ntoken\r\n$3\r\n100\r\n$2\r\n1m\r\n";
const BATCH_LEN: usize = 64;

fn per_minute(algorithm: Algorithm, count: u64) -> Request {
    let minute = Window::from_millis(60_000).unwrap();
    Request::new(Limit::new(algorithm, count, minute).unwrap())
}

fn key_bytes(number: u64) -> [u8; 16] {
    u128::from(number).to_le_bytes()
}

fn bench_parsing(criterion: &mut Criterion) {
    let mut scanner = Scanner::default();
    let mut request = per_minute(Algorithm::Token, 100);
    criterion.bench_function("scan and parse", |bencher| {
        bencher.iter(|| {
            let (args, _) = scanner
                .scan(black_box(HIT), MAX_REQUEST_BYTES)
                .unwrap()
                .unwrap();
            parse_request(Operation::Hit, args.skip(2).iter(), &mut request).unwrap();
        });
    });
}

fn bench_reply(criterion: &mut Criterion) {
    let store = Store::new(1 << 20);
    let request = per_minute(Algorithm::Token, 100);
    let decision = store
        .decide(store.key(b"key"), Operation::Hit, &request, Time(0))
        .unwrap();
    let mut out = Replies::default();
    criterion.bench_function("write a reply", |bencher| {
        bencher.iter(|| {
            out.bytes.clear();
            black_box(&mut out).decision(black_box(&decision));
        });
    });
}

/// Batches of hits, a microsecond apart, on existing keys that are picked at random.
fn bench_hits(criterion: &mut Criterion, name: &str, request: &Request, keys: u64) {
    let store = Store::new(1 << 30);
    let mut now = Time(0);
    for number in 0..keys {
        let bytes = key_bytes(number);
        store
            .decide(store.key(&bytes), Operation::Hit, request, now)
            .unwrap();
    }

    let is_log = request.limits()[0].algorithm() == Algorithm::Log;
    let mut random = fastrand::Rng::with_seed(1);
    let mut group = criterion.benchmark_group("hit");
    group.throughput(Throughput::Elements(BATCH_LEN as u64));
    group.bench_function(name, |bencher| {
        bencher.iter(|| {
            let batch: [_; BATCH_LEN] = std::array::from_fn(|_| key_bytes(random.u64(..keys)));
            let hashes = batch.each_ref().map(|bytes| store.key(bytes).hash);
            store.prefetch(&hashes, is_log);
            for (bytes, hash) in batch.iter().zip(hashes) {
                now.0 += 1;
                black_box(store.decide(Key { bytes, hash }, Operation::Hit, request, now)).unwrap();
            }
        });
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    bench_parsing(&mut criterion);
    bench_reply(&mut criterion);
    tokens::bench_tokens(&mut criterion);
    for algorithm in ALGORITHMS
        .into_iter()
        .filter(|algorithm| *algorithm != Algorithm::Concurrent)
    {
        for keys in [1, 1_000_000] {
            let name = format!("{algorithm}, {keys} keys");
            bench_hits(&mut criterion, &name, &per_minute(algorithm, 100), keys);
        }
    }
    for entries in [1000, 10_000, 60_000] {
        let name = format!("log of {entries}");
        bench_hits(
            &mut criterion,
            &name,
            &per_minute(Algorithm::Log, entries),
            1,
        );
    }
    criterion.final_summary();
}
