-- A sliding log in a sorted set, as it is usually written. ARGV: limit, window in seconds.
local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - window * 1e6)
local used = redis.call('ZCARD', KEYS[1])
if used >= limit then
  return { 0, 0 }
end
redis.call('ZADD', KEYS[1], now, string.format('%d-%d', now, used))
redis.call('EXPIRE', KEYS[1], window)
return { 1, limit - used - 1 }
