#!lua flags=no-writes
-- ARGV: the first sequence wanted, and how many records at most.
local records = {}
for i, record in ipairs(redis.call('XRANGE', log, ARGV[1], '+', 'COUNT', ARGV[2])) do
  local digest, key = record[2][2], record[2][4]
  records[i] = {record[1], digest, key,
    redis.call('HSTRLEN', blobs, key), redis.call('HEXISTS', blobs, 'quarantined:' .. key)}
end
return {read_head(), records}
