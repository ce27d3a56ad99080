#!lua flags=allow-oom
-- ARGV: the first two of upload.lua.
drop_upload(ARGV[1] .. ' ' .. ARGV[2])
