#!lua flags=allow-oom
-- ARGV: now, how many objects at most, 'doubt' or 'age', then any score and id to start after.
-- Returns false while expired objects are left.
if not expire(ARGV[1], 5000) then return false end
local by_doubt = ARGV[3] == 'doubt'
local index, first = by_doubt and doubts or expiries, 0
if ARGV[4] then
  -- Redis cannot seek among equal scores, so the cursor joins the index while its rank is read.
  local id = ARGV[5]
  local score = redis.call('ZSCORE', index, id)
  redis.call('ZADD', index, ARGV[4], id)
  first = redis.call(by_doubt and 'ZREVRANK' or 'ZRANK', index, id)
  if score then
    redis.call('ZADD', index, score, id)
    local ahead = (tonumber(score) - tonumber(ARGV[4])) * (by_doubt and -1 or 1)
    if ahead <= 0 then first = first + 1 end
  else
    redis.call('ZREM', index, id)
  end
end
local found = {}
for i, id in ipairs(redis.call(by_doubt and 'ZREVRANGE' or 'ZRANGE', index, first, first + ARGV[2] - 1)) do
  found[i] = {id, redis.call('HGET', pending, id),
    redis.call('ZSCORE', doubts, id), redis.call('ZSCORE', expiries, id)}
end
return found
