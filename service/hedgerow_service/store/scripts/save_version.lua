#!lua
-- ARGV: the version, the keys of its parts, what it is about, the most allowed, and what the
-- version that it replaces is about ('' if there must be none).
-- Its parts are in place. Returns false if another change to the model has removed some.
local old, outcome = version_keys(ARGV[1]), claim(version_parts, ARGV[2]) and 'saved'
if not field('incarnation') then
  outcome = 'no model'
elseif (old and string.sub(redis.call('HGET', versions, ARGV[1]), #old + 2) or '') ~= ARGV[5] then
  outcome = 'conflict'
elseif not old and redis.call('HLEN', versions) >= tonumber(ARGV[4]) then
  outcome = 'full'
end
if outcome == 'saved' then
  drop(version_parts, old, '')
  redis.call('HSET', versions, ARGV[1], ARGV[2] .. '\n' .. ARGV[3])
else
  drop(version_parts, ARGV[2], '')
end
return outcome
