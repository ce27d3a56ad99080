#!lua
-- ARGV: replace (0 or 1), incarnation, digest, then a checkpoint's four fields.
-- The caller's transaction has put the checkpoint's blobs in place.
if field('incarnation') and ARGV[1] == '0' then
  drop_blobs(ARGV[7], '')
  return 0
end
drop_blobs(table.concat(redis.call('HKEYS', blobs), ' '), ARGV[7])
redis.call('UNLINK', head, log, pending, expiries, doubts)
redis.call('HSET', head,
  'incarnation', ARGV[2], 'sequence', 0, 'digest', ARGV[3], 'quarantined', 0, 'pending', 0)
set_checkpoint('current', {unpack(ARGV, 4, 7)})
return 1
