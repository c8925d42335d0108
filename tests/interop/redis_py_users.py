"""redis-py as named users. Argument: the port."""

import sys

import redis

port = int(sys.argv[1])
hit = ["log", 9, "1h"]

for protocol in (2, 3):
    billing = redis.Redis.from_url(f"redis://billing:pw@127.0.0.1:{port}", protocol=protocol, client_name="py")
    assert billing.execute_command("RL.HIT", "billing:1", *hit)[0] == 1
    assert list(billing.scan_iter()) == [b"billing:1"] and billing.dbsize() == 1
    assert {client["user"] for client in billing.client_list()} == {"billing"}
    try:
        billing.execute_command("RL.HIT", "search:1", *hit)
        raise AssertionError("another user's key was hit")
    except redis.exceptions.NoPermissionError:
        pass

cluster = redis.RedisCluster(host="127.0.0.1", port=port, username="reader", password="pw")
assert cluster.execute_command("RL.PEEK", "billing:1", *hit)[2] == 7
