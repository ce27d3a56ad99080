#!lua flags=allow-oom
-- ARGV: now. Returns the head, or false while expired objects are left.
return expire(ARGV[1], 5000) and read_head()
