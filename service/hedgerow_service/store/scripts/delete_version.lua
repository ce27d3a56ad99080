#!lua flags=allow-oom
-- ARGV: the version.
drop(version_parts, version_keys(ARGV[1]), '')
return redis.call('HDEL', versions, ARGV[1])
