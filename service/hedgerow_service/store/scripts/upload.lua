#!lua flags=allow-oom
-- ARGV: the place in KEYS of the hash that a large write is filling, the write's blob keys, then
-- key and bytes of any blobs to put there. Notes the write, so that a crash leaves no blob for good.
drop_stale_uploads()
redis.call('ZADD', uploads, now_seconds(), ARGV[1] .. ' ' .. ARGV[2])
for i = 3, #ARGV, 2 do redis.call('HSET', KEYS[tonumber(ARGV[1])], ARGV[i], ARGV[i + 1]) end
