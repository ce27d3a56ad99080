#!lua flags=no-writes
return field('incarnation') and redis.call('HGETALL', versions)
