#!lua
-- ARGV: incarnation, then the key of each entry.
-- The caller's transaction has put the payloads in place: large strings are slow to pass to Lua.
local before = read_head()
if before[1] ~= ARGV[1] then
  drop(blobs, table.concat(ARGV, ' ', 2), '')
  return false
end
local sequence, digest = tonumber(before[2]), before[3]
for i = 2, #ARGV do
  sequence = sequence + 1
  digest = string.sub(redis.sha1hex(digest .. ARGV[i]), 1, 16)
  redis.call('XADD', log, string.format('%d-0', sequence), 'digest', digest, 'key', ARGV[i])
end
redis.call('HSET', head, 'sequence', string.format('%d', sequence), 'digest', digest)
return before
