#!lua flags=allow-oom
local incarnation = field('incarnation')
if incarnation then retire(incarnation) end
redis.call('UNLINK', head, log, blobs, pending, expiries, doubts, versions, version_parts, uploads)
return incarnation and 1 or 0
