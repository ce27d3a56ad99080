#!lua flags=allow-oom
-- ARGV: incarnation, digest, the checkpoint sequence and quarantine count that the caller saw,
-- the new checkpoint's four fields, the keys of the blobs that are new, and any spare's four fields.
local new, spare = {unpack(ARGV, 5, 8)}, ARGV[10] and {unpack(ARGV, 10, 13)}
local current = get_checkpoint('current')
local new_keys = new[4] .. ' ' .. (spare and spare[4] or '')
local old_keys = (current[4] or '') .. ' ' .. (field('previous_keys') or '')
local fits = claim(blobs, ARGV[9]) and has_all(blobs, new_keys)
  and open_entry(ARGV[1], new[1], ARGV[2]) and current[1] == ARGV[3]
  and field('quarantined') == ARGV[4]
if not fits then
  drop(blobs, new_keys, old_keys)
  return 0
end

local previous = spare or current
set_checkpoint('previous', previous)
set_checkpoint('current', new)
drop(blobs, old_keys, previous[4] .. ' ' .. new[4])
for _, record in ipairs(redis.call('XRANGE', log, '-', previous[1])) do
  redis.call('HDEL', blobs, record[2][4], 'quarantined:' .. record[2][4])
end
redis.call('XTRIM', log, 'MINID', previous[1] .. '-1')
drop_stale_uploads()
return 1
