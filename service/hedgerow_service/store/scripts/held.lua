#!lua flags=no-writes
-- ARGV: now, then ids.
local found = {}
for i = 2, #ARGV do found[i - 1] = live(ARGV[i], ARGV[1]) end
return found
