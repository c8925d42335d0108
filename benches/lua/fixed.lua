-- A fixed window, as it is usually written. ARGV: limit, window in seconds.
local used = redis.call('INCR', KEYS[1])
if used == 1 then
  redis.call('EXPIRE', KEYS[1], ARGV[2])
end
local limit = tonumber(ARGV[1])
return { used <= limit and 1 or 0, math.max(limit - used, 0) }
