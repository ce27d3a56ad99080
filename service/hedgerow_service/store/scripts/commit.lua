#!lua flags=allow-oom
-- ARGV: incarnation, digest, the checkpoint sequence and quarantine count that the caller saw,
-- then the new checkpoint's four fields, and the keys of those blobs of it that are new.
local new, current, previous = {unpack(ARGV, 5, 8)}, get_checkpoint('current'), get_checkpoint('previous')
local fits = claim(blobs, ARGV[9]) and has_all(blobs, new[4])
  and open_entry(ARGV[1], new[1], ARGV[2]) and current[1] == ARGV[3]
  and field('quarantined') == ARGV[4]
if not fits then
  drop(blobs, new[4], (current[4] or '') .. ' ' .. (previous[4] or ''))
  return 0
end

set_checkpoint('previous', current)
set_checkpoint('current', new)
drop(blobs, previous[4], current[4] .. ' ' .. new[4])
for _, record in ipairs(redis.call('XRANGE', log, '-', current[1])) do
  redis.call('HDEL', blobs, record[2][4], 'quarantined:' .. record[2][4])
end
redis.call('XTRIM', log, 'MINID', current[1] .. '-1')
drop_stale_uploads()
return 1
