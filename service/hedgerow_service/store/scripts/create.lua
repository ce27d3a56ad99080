#!lua
-- ARGV: replace (0 or 1), incarnation, digest, a checkpoint's four fields, and its blobs' keys.
-- Its blobs are in place. Returns false if another change to the model has removed some.
local taken = field('incarnation')
local refused = taken and ARGV[1] == '0'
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
redis.call('UNLINK', head, log)
redis.call('HSET', head, 'incarnation', ARGV[2], 'sequence', 0, 'digest', ARGV[3],
  'quarantined', 0, 'pending', redis.call('HLEN', pending))
set_checkpoint('current', {unpack(ARGV, 4, 7)})
return 1
