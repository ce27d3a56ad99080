#!lua flags=allow-oom
-- ARGV: a revision's incarnation, sequence and digest.
local key = open_entry(unpack(ARGV))
if key and redis.call('HSET', blobs, 'quarantined:' .. key, '') == 1 then
  redis.call('HINCRBY', head, 'quarantined', 1)
end
