#!lua flags=allow-oom
-- ARGV: incarnation, and the sequence of the damaged checkpoint.
local current, previous = get_checkpoint('current'), get_checkpoint('previous')
if field('incarnation') == ARGV[1] and current[1] == ARGV[2] and previous[1] then
  set_checkpoint('current', previous)
  redis.call('HDEL', head, 'previous', 'previous_state', 'previous_manifest', 'previous_keys')
  drop(blobs, current[4], previous[4])
end
