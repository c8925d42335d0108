"""redis-py against a node. Arguments: the port, and the password."""

import sys

import redis

port, password = int(sys.argv[1]), sys.argv[2]

for protocol in (2, 3):
    store = redis.Redis(port=port, password=password, protocol=protocol, client_name="py", decode_responses=True)
    assert store.flushall() and store.ping()
    assert store.execute_command("RL.HIT", "k", "token", 100, "1m") == [1, 100, 99, 0, 600, 1]
    assert store.info()["db0"]["keys"] == 1
    assert (store.pttl("k"), store.type("k"), list(store.scan_iter("k*"))) == (600, "ratelimit", ["k"])
    assert store.config_get("databases") == {"databases": "1"}
    assert "py" in [client["name"] for client in store.client_list()]
    assert store.command()["rl.hit"]["first_key_pos"] == 1
    for transaction in (True, False):
        pipeline = store.pipeline(transaction=transaction)
        for _ in range(200_000 if protocol == 3 else 2000):
            pipeline.execute_command("RL.HIT", f"long:{transaction}", "fixed", 1500, "1h")
        assert sum(reply[0] for reply in pipeline.execute()) == 1500

try:
    redis.Redis(port=port, password="wrong").ping()
    raise AssertionError("a wrong password was accepted")
except redis.AuthenticationError:
    pass

cluster = redis.RedisCluster(host="127.0.0.1", port=port, password=password)
assert cluster.execute_command("RL.HIT", "lone", "log", 1, "1s") == [1, 1, 0, 0, 1000, 1]
