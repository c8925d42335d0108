"""redis-py's cluster client counts exactly, until the key `stop` exists. Argument: a node's port."""

import itertools
import sys

import redis

cluster = redis.RedisCluster(host="127.0.0.1", port=int(sys.argv[1]))
for hits in itertools.count(1):
    for key in range(50):
        assert cluster.execute_command("RL.HIT", f"redis-py:{key}", "log", 1_000_000, "1h")[2] == 1_000_000 - hits
    if cluster.exists("stop"):
        break
