#!lua
-- ARGV: now, the most ids allowed, then id, data, doubt and expiry of each object.
if not field('incarnation') then return 1 end
expire(ARGV[1], 1000 + #ARGV)
local count = redis.call('HLEN', pending)
local longest = count == 0 and 0 or tonumber(field('longest_wait_ms'))
if not longest or longest == 0 and count > 0 then  -- If it is unknown, the last expiry shows it.
  longest = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2] - ARGV[1]
end
for i = 3, #ARGV, 4 do count = count + 1 - redis.call('HEXISTS', pending, ARGV[i]) end
if count > tonumber(ARGV[2]) then return 0 end
for i = 3, #ARGV, 4 do
  redis.call('HSET', pending, ARGV[i], ARGV[i + 1])
  redis.call('ZADD', doubts, ARGV[i + 2], ARGV[i])
  redis.call('ZADD', expiries, ARGV[i + 3], ARGV[i])
  longest = math.max(longest, ARGV[i + 3] - ARGV[1])
end
redis.call('HSET', head, 'pending', count, 'longest_wait_ms', string.format('%d', longest))
return 1
