"""The openai client, through a gateway. Arguments: the gateway's port, and the node's."""

import sys
import time
import urllib.request

import openai
import redis

BASE = f"http://127.0.0.1:{sys.argv[1]}"
store = redis.Redis(port=int(sys.argv[2]), decode_responses=True, protocol=3)


def client(key: str, **options):
    return openai.OpenAI(base_url=f"{BASE}/v1", api_key=key, **{"max_retries": 0, "timeout": 30, **options})


def chat(caller, text: str, stream: bool = True):
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    return caller.chat.completions.create(model="large", messages=[{"role": "user", "content": text}], **options)


def used(key: str, rule: str) -> int:
    counters = store.execute_command("RL.INSPECT", f"rl:header.authorization={key}")
    return sum(counter["used"] for counter in counters if counter.get("name") == rule)


def wait_until(condition) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


# The backend sends the rest of a stream only when it is told that the start has arrived.
stream = chat(client("ann"), "undelayed")
assert next(stream).choices[0].delta.content == "first"
assert (used("ann", "tokens"), used("ann", "chat")) == (1000, 1)
urllib.request.urlopen(f"{BASE}/release/undelayed").close()
assert list(stream)[-1].usage.total_tokens == 42
assert (used("ann", "tokens"), used("ann", "chat")) == (42, 0)

# The backend compresses this one, since the client accepts gzip.
assert chat(client("ann"), "whole", stream=False).usage.total_tokens == 42
assert used("ann", "tokens") == 84

streams = [chat(client("bob"), "held") for _ in range(5)]
try:
    chat(client("bob"), "held")
    raise AssertionError("a sixth stream was allowed")
except openai.RateLimitError as error:
    assert error.response.headers["retry-after"] == "1"

# A caller hangs up when the first try is refused, so the client's own retry finds a place.
tries = []


def note(response) -> None:
    tries.append((response.status_code, time.monotonic()))
    if response.status_code == 429:
        streams.pop().close()
        wait_until(lambda: used("bob", "chat") == 4)


patient = client("bob", max_retries=1, http_client=openai.DefaultHttpxClient(event_hooks={"response": [note]}))
streams.append(chat(patient, "held"))
[(first, refused_at), (second, allowed_at)] = tries
assert (first, second) == (429, 200)
# Without Retry-After, its first back-off is half a second at most.
assert allowed_at - refused_at >= 1

for stream in streams:
    stream.close()
wait_until(lambda: used("bob", "chat") == 0)
assert used("bob", "tokens") == 6000
print("passed")
