-- Changes each person who still has the value and the notes that were read.
--
-- KEYS     each person's key, then each one's notes, then the group of each who has a VALUE_CHANGE
-- ARGV[6]  the channel on which the ids of changed values are published
-- ARGV[7]  the number of people
-- ARGV[8]  for each person a CHANGE, then a VALUE_CHANGE if it has one, then a NOTE for each note.
--          They are one argument because each argument takes Redis as long as a small command.
--
-- Reply: {now, the positions from 0 of the people who were not changed}

-- The old value, 1 if a VALUE_CHANGE follows, the seconds for which the written notes must be kept, the number of notes.
local CHANGE = '<I4c0BI4c0I4'
-- The new value, 1 to drop all notes, the group's time to advance if consent changes, the replica's witness then.
-- A person without a key always has this part, because their group says whether they are erased.
local VALUE_CHANGE = '<I4c0BI4c0I4c0'
local NOTE = '<I4c0I4c0I4c0' -- the name, the old contents, the new ones. Empty is none.

local seconds = math.floor(now / 1000000)
local read = struct.unpack

-- Redis 7.0 cannot expire a field, so each write to a long hash prunes a few.
local function prune(key)
  local sample = call('HRANDFIELD', key, 4, 'WITHVALUES')
  for i = 1, #sample, 2 do
    if read('>I4', sample[i + 1]) < seconds then
      call('HDEL', key, sample[i])
    end
  end
end

-- These hold the notes of one person at a time.
local names, olds, news, written = {}, {}, {}, {}

local function notes_match(key, count)
  local found = call('HMGET', key, unpack(names, 1, count))
  for i = 1, count do
    if (found[i] or '') ~= olds[i] then
      return false
    end
  end
  return true
end

local function write_notes(key, count, keep)
  local size, existed = 0, false
  for i = 1, count do
    local name, old, new = names[i], olds[i], news[i]
    if new ~= old and new == '' then
      call('HDEL', key, name)
    elseif new ~= old then
      written[size + 1], written[size + 2], size = name, new, size + 2
      existed = existed or old ~= ''
    end
  end
  if size == 0 then
    return
  end
  call('HSET', key, unpack(written, 1, size))
  if existed or call('EXPIRE', key, keep, 'NX') == 0 then
    call('EXPIRE', key, keep, 'GT')
    if call('HLEN', key) > 8 then
      prune(key)
    end
  end
end

local function write_value(person_key, group, old, new, field)
  local flags = listed_flags(new)
  if flags >= erased then
    call('HSET', group.key, 'erased:' .. keyed_hash(person_key, group.secret), new)
    call('DEL', person_key)
  else
    if new == '' then
      call('DEL', person_key)
    else
      call('SET', person_key, new)
    end
    if field then
      call('HDEL', group.key, field)
    end
  end
  if flags ~= listed_flags(old) then
    list(person_key, group, flags)
  end
end

local people, changes, at = tonumber(ARGV[7]), ARGV[8], 1
local values, group_index = call('MGET', unpack(KEYS, 1, people)), 2 * people
local refused, changed, is_changed = {}, {}, {}
for p = 1, people do
  local person_key, notes_key, value = KEYS[p], KEYS[people + p], values[p]
  local old, has_value_change, keep, count, new, forget, consent_time, witness, group_key, field
  old, has_value_change, keep, count, at = read(CHANGE, changes, at)
  if is_changed[person_key] then
    value = call('GET', person_key)
  end
  if has_value_change == 1 then
    new, forget, consent_time, witness, at = read(VALUE_CHANGE, changes, at)
    group_index = group_index + 1
    group_key = KEYS[group_index]
    if not value then
      value, field = find_erased(person_key, group_key)
    end
  end
  for i = 1, count do
    names[i], olds[i], news[i], at = read(NOTE, changes, at)
  end
  if value ~= old or count > 0 and not notes_match(notes_key, count) then
    refused[#refused + 1] = p - 1
  elseif not group_key then
    write_notes(notes_key, count, keep)
  else
    if consent_time ~= '' then
      -- A loss is stored first, because the new time could hide it.
      local group = group_at(group_key)
      settle(group, witness)
      set(group, consent_time, next_time(group))
    end
    write_notes(notes_key, count, keep)
    if forget == 1 then
      call('UNLINK', notes_key)
    end
    if new ~= old then
      write_value(person_key, group_at(group_key), old, new, field)
      changed[#changed + 1], is_changed[person_key] = id_of(person_key), true
    end
  end
end
if #changed > 0 then
  call('PUBLISH', ARGV[6], table.concat(changed, '\n'))
  publish_announcements(KEYS[group_index])
end
return {now, refused}
