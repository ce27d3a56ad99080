-- Comes before every script. All of a model's keys share its hash tag, and so one cluster slot.
-- A Lua error does not undo earlier writes, so each script checks first and writes last.
local head, log, blobs, pending, expiries, doubts, versions, version_parts, retired, uploads =
  unpack(KEYS)

local function field(name)
  return redis.call('HGET', head, name)
end

local function read_head()
  return redis.call('HMGET', head,
    'incarnation', 'sequence', 'digest', 'current', 'current_state', 'quarantined', 'pending',
    'expired', 'longest_wait_ms', 'erase_through')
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
local function drop(hash, keys, kept)
  local keep = {}
  for key in string.gmatch(kept, '%S+') do keep[key] = true end
  for key in string.gmatch(keys or '', '%S+') do
    if not keep[key] then redis.call('HDEL', hash, key) end
  end
end

local function has_all(hash, keys)
  for key in string.gmatch(keys, '%S+') do
    if redis.call('HEXISTS', hash, key) == 0 then return false end
  end
  return true
end

local function now_seconds()
  return tonumber(redis.call('TIME')[1])
end

-- An upload is a large write under way: the place in KEYS of its hash, and then its blobs' keys.
local function drop_upload(upload)
  if redis.call('ZREM', uploads, upload) == 1 then
    local place, keys = string.match(upload, '(%d+) (.*)')
    drop(KEYS[tonumber(place)], keys, '')
  end
end

local function drop_stale_uploads()
  for _, upload in ipairs(redis.call('ZRANGE', uploads, '-inf', now_seconds() - 600, 'BYSCORE')) do
    drop_upload(upload)
  end
end

-- Take over blobs from their upload, if they had one. False if some of them are missing.
local function claim(hash, keys)
  for place, key in ipairs(KEYS) do
    if key == hash then redis.call('ZREM', uploads, place .. ' ' .. keys) end
  end
  return has_all(hash, keys)
end

-- Remember the last 64 histories that were ended on purpose, for 30 days after the latest.
local function retire(incarnation)
  redis.call('LPUSH', retired, incarnation)
  redis.call('LTRIM', retired, 0, 63)
  redis.call('EXPIRE', retired, 30 * 24 * 3600)
end

-- A version is a line with the keys of its parts, and then what it is about.
local function version_keys(version)
  local saved = redis.call('HGET', versions, version)
  return saved and string.match(saved, '^[^\n]*')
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

-- Drop and count expired objects, in a step of bounded size so that Redis is never held up for
-- long. False if some are left.
local function expire(now, most)
  local ids = redis.call('ZRANGE', expiries, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)
  release(ids)
  if #ids > 0 then redis.call('HINCRBY', head, 'expired', #ids) end
  return #ids < most
end

local function live(id, now)
  local expiry = redis.call('ZSCORE', expiries, id)
  return expiry and tonumber(expiry) > tonumber(now) and redis.call('HGET', pending, id)
end
