#!lua flags=allow-oom
-- ARGV: ids.
release(ARGV)
