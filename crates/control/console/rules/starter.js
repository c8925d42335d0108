// The rules that the editor offers when there are none.

export const STARTER_RULES = `# A caller is known by its API key, or else by its address.
client = ["header:x-api-key", "ip"]
# A key that is not listed counts by its address, so inventing keys earns nothing.
unknown_clients = "ip"
default_tier = "free"

[[exempt]]
paths = ["/healthz"]

[[rules]]
name = "api"
limits = ["10/s token burst 20", "1000/h"]
tiers.pro = ["100/s token burst 200", "50000/h"]

[[rules]]
name = "login"
methods = ["POST"]
paths = ["/login"]
by = ["ip"]
limits = ["5/min log"]
`;
