-- A token bucket in a hash, as it is usually written. ARGV: limit, window in seconds.
local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local state = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = math.min(limit, (tonumber(state[1]) or limit) + (now - (tonumber(state[2]) or now)) * limit / window)
local allowed = tokens >= 1
if allowed then
  tokens = tokens - 1
end
redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now)
redis.call('EXPIRE', KEYS[1], window)
return { allowed and 1 or 0, math.floor(tokens) }
