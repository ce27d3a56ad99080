#!lua flags=allow-oom
-- ARGV: now, and how many objects at most. Returns false while expired ones are left to clear,
-- which is done in steps so that Redis is never held up for long.
expire(ARGV[1], 5000)
if redis.call('ZCOUNT', expiries, '-inf', ARGV[1]) > 0 then return false end
local found = {}
for i, id in ipairs(redis.call('ZRANGE', doubts, 0, ARGV[2] - 1, 'REV')) do
  found[i] = redis.call('HGET', pending, id)
end
return found
