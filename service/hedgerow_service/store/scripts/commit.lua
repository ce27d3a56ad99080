#!lua flags=allow-oom
-- ARGV: incarnation, digest, the checkpoint sequence and quarantine count that the caller saw,
-- the new checkpoint's four fields, then key and bytes of any blobs not yet in place.
-- A full Redis refuses blobs put the quick way, and this is the write that frees its memory.
local new, current, previous = {unpack(ARGV, 5, 8)}, get_checkpoint('current'), get_checkpoint('previous')
for i = 9, #ARGV, 2 do redis.call('HSET', blobs, ARGV[i], ARGV[i + 1]) end

local fits = open_entry(ARGV[1], new[1], ARGV[2]) and current[1] == ARGV[3]
  and field('quarantined') == ARGV[4]
for key in string.gmatch(new[4], '%S+') do
  fits = fits and redis.call('HEXISTS', blobs, key) == 1
end
if not fits then
  drop_blobs(new[4], (current[4] or '') .. ' ' .. (previous[4] or ''))
  return 0
end

set_checkpoint('previous', current)
set_checkpoint('current', new)
drop_blobs(previous[4], current[4] .. ' ' .. new[4])
for _, record in ipairs(redis.call('XRANGE', log, '-', current[1])) do
  redis.call('HDEL', blobs, record[2][4], 'quarantined:' .. record[2][4])
end
redis.call('XTRIM', log, 'MINID', current[1] .. '-1')
return 1
