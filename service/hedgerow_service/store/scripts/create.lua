#!lua
-- ARGV: the revision that may be replaced ('any', or '' for none), incarnation, digest,
-- a checkpoint's four fields, and its blobs' keys.
-- Its blobs are in place. Returns false if another change to the model has removed some.
local taken = field('incarnation')
local refused = taken and ARGV[1] ~= 'any'
  and ARGV[1] ~= table.concat({taken, field('sequence'), field('digest')}, '.')
if not claim(blobs, ARGV[8]) or refused then
  drop(blobs, ARGV[7], '')
  return refused and 0
end
if taken then
  retire(taken)
else
  redis.call('UNLINK', pending, expiries, doubts, versions, version_parts)
end
drop(blobs, table.concat(redis.call('HKEYS', blobs), ' '), ARGV[7])
local expired, longest_wait_ms = field('expired') or 0, field('longest_wait_ms') or 0
redis.call('UNLINK', head, log)
redis.call('HSET', head, 'incarnation', ARGV[2], 'sequence', 0, 'digest', ARGV[3],
  'quarantined', 0, 'pending', redis.call('HLEN', pending),
  'expired', expired, 'longest_wait_ms', longest_wait_ms)
set_checkpoint('current', {unpack(ARGV, 4, 7)})
return 1
