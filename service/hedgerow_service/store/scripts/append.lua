#!lua
-- ARGV: incarnation, whether the entries ask for an erasure (0 or 1), then the key of each entry.
-- The caller's transaction has put the payloads in place: large strings are slow to pass to Lua.
local before = read_head()
if before[1] ~= ARGV[1] then
  drop(blobs, table.concat(ARGV, ' ', 3), '')
  return false
end
local sequence, digest = tonumber(before[2]), before[3]
for i = 3, #ARGV do
  sequence = sequence + 1
  digest = string.sub(redis.sha1hex(digest .. ARGV[i]), 1, 16)
  redis.call('XADD', log, string.format('%d-0', sequence), 'digest', digest, 'key', ARGV[i])
end
redis.call('HSET', head, 'sequence', string.format('%d', sequence), 'digest', digest)
if ARGV[2] == '1' then redis.call('HSET', head, 'erase_through', string.format('%d', sequence)) end
return before
