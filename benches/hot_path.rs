//! The parts of a decision, without the network.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_protocol::{MAX_REQUEST_BYTES, Replies, Scanner, parse_request};
use tollgate_store::{Key, Store};

const HIT: &[u8] =
    b"*5\r\n$6\r\nRL.HIT\r\n$16\r\nkey:000000000042\r\n$5\r\ntoken\r\n$3\r\n100\r\n$2\r\n1m\r\n";
const BATCH: usize = 64;

fn request(algorithm: Algorithm, count: u64) -> Request {
    Request::new(Limit::new(algorithm, count, Window::from_millis(60_000).unwrap()).unwrap())
}

fn wire(criterion: &mut Criterion) {
    let (mut scanner, mut request) = (Scanner::default(), request(Algorithm::Token, 100));
    criterion.bench_function("scan and parse", |bencher| {
        bencher.iter(|| {
            let (args, _) = scanner
                .scan(black_box(HIT), MAX_REQUEST_BYTES)
                .unwrap()
                .unwrap();
            parse_request(Operation::Hit, args.from(2).iter(), &mut request).unwrap();
        });
    });
    let (store, mut out) = (Store::new(1 << 20), Replies::default());
    let decision = store
        .decide(store.key(b"key"), Operation::Hit, &request, Time(0))
        .unwrap();
    criterion.bench_function("write a reply", |bencher| {
        bencher.iter(|| {
            out.bytes.clear();
            black_box(&mut out).decision(black_box(&decision));
        });
    });
}

/// Batches of hits on keys picked at random, a microsecond apart.
fn hits(criterion: &mut Criterion, name: &str, request: &Request, keys: u64) {
    let store = Store::new(1 << 30);
    let (mut random, mut now) = (fastrand::Rng::with_seed(1), Time(0));
    let key = |number: u64| u128::from(number).to_le_bytes();
    (0..keys)
        .for_each(|number| _ = store.decide(store.key(&key(number)), Operation::Hit, request, now));
    criterion
        .benchmark_group("hit")
        .throughput(Throughput::Elements(BATCH as u64))
        .bench_function(name, |bencher| {
            bencher.iter(|| {
                let batch = [(); BATCH].map(|()| key(random.u64(..keys)));
                let hashes = batch.each_ref().map(|key| store.key(key).hash);
                store.prefetch(
                    &hashes,
                    request.limits()[0].algorithm() == tollgate_core::Algorithm::Log,
                );
                for (bytes, hash) in batch.iter().zip(hashes) {
                    now.0 += 1;
                    black_box(store.decide(Key { bytes, hash }, Operation::Hit, request, now))
                        .unwrap();
                }
            });
        });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    wire(&mut criterion);
    for algorithm in Algorithm::ALL {
        for keys in [1, 1_000_000] {
            hits(
                &mut criterion,
                &format!("{algorithm}, {keys} keys"),
                &request(algorithm, 100),
                keys,
            );
        }
    }
    for entries in [1000, 10_000, 60_000] {
        hits(
            &mut criterion,
            &format!("log of {entries}"),
            &request(Algorithm::Log, entries),
            1,
        );
    }
    criterion.final_summary();
}
