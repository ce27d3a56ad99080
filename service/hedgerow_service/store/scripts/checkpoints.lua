#!lua flags=no-writes
return {read_head(), get_checkpoint('current'), get_checkpoint('previous')}
