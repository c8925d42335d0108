"""redis-py, with its default settings, counts exactly until the key `stop` exists. Argument: a port."""

import sys

import redis

LIMIT = 1_000_000
store = redis.Redis(port=int(sys.argv[1]))
hits = 0


def hit(key: str) -> list[object]:
    return ["RL.HIT", key, "fixed", LIMIT, "400d"]


while not store.exists("stop"):
    hits += 1
    for n in range(10):
        assert store.execute_command(*hit(f"py:single:{n}"))[2] == LIMIT - hits

    pipeline = store.pipeline(transaction=False)
    for n in range(200):
        pipeline.execute_command(*hit(f"py:piped:{n // 2}"))
    assert [reply[2] for reply in pipeline.execute()] == [LIMIT - 2 * hits + 1, LIMIT - 2 * hits] * 100

    for n in range(5):
        transaction = store.pipeline()
        transaction.execute_command(*hit(f"{{py:{n}}}a")).execute_command(*hit(f"{{py:{n}}}b"))
        assert [reply[2] for reply in transaction.execute()] == [LIMIT - hits] * 2

    assert store.exists(*(f"py:single:{n}" for n in range(10))) == 10
    store.execute_command("RL.BAN", "started:py", "1h")
