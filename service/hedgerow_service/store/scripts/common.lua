-- Comes before every script. All of a model's keys share its hash tag, and so one cluster slot.
-- A Lua error does not undo earlier writes, so each script checks first and writes last.
local head, log, blobs, pending, expiries, doubts = unpack(KEYS)

local function field(name)
  return redis.call('HGET', head, name)
end

local function read_head()
  return redis.call('HMGET', head,
    'incarnation', 'sequence', 'digest', 'current', 'current_state', 'quarantined', 'pending')
end

-- The key of the entry that made a revision, if it is in the log past the current checkpoint.
local function open_entry(incarnation, sequence, digest)
  if field('incarnation') ~= incarnation or tonumber(sequence) <= tonumber(field('current')) then
    return nil
  end
  local record = redis.call('XRANGE', log, sequence, sequence)[1]
  return record and record[2][2] == digest and record[2][4]
end

-- Delete the blobs that `keys` names and `kept` does not; both are lists separated by spaces.
local function drop_blobs(keys, kept)
  local keep = {}
  for key in string.gmatch(kept, '%S+') do keep[key] = true end
  for key in string.gmatch(keys or '', '%S+') do
    if not keep[key] then redis.call('HDEL', blobs, key) end
  end
end

-- A checkpoint is four fields: its sequence, state digest, manifest and blob keys.
local function get_checkpoint(slot)
  return redis.call('HMGET', head, slot, slot .. '_state', slot .. '_manifest', slot .. '_keys')
end

local function set_checkpoint(slot, values)
  redis.call('HSET', head, slot, values[1], slot .. '_state', values[2],
    slot .. '_manifest', values[3], slot .. '_keys', values[4])
end

local function release(ids)
  for _, id in ipairs(ids) do
    if redis.call('HDEL', pending, id) == 1 then
      redis.call('ZREM', expiries, id)
      redis.call('ZREM', doubts, id)
      redis.call('HINCRBY', head, 'pending', -1)
    end
  end
end

local function expire(now, most)
  release(redis.call('ZRANGE', expiries, '-inf', now, 'BYSCORE', 'LIMIT', 0, most))
end

local function live(id, now)
  local expiry = redis.call('ZSCORE', expiries, id)
  return expiry and tonumber(expiry) > tonumber(now) and redis.call('HGET', pending, id)
end
