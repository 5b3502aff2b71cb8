-- This file starts every script of the package. It reads groups, and finds a person's value.
local call = redis.call

-- These are the fields of a group's hash. keys.go says what each holds.
local fields = {'imported', 'secret', 'restored', 'server', 'lost', 'summary', 'acknowledged', 'by_import', 'gap_from', 'gap_to', 'accepted', 'reimported'}
local LAST_TEXT = 6 -- The others are times.

-- Returns a group's fields, which are read once in a run. A missing text is false, and a missing time is 0.
local groups = {}
local function group_at(key)
  if not groups[key] then
    local group, values = {key = key}, call('HMGET', key, unpack(fields))
    for i, name in ipairs(fields) do
      group[name] = i > LAST_TEXT and (tonumber(values[i]) or 0) or values[i]
    end
    groups[key] = group
  end
  return groups[key]
end

local function id_of(person_key)
  local _, last = string.find(person_key, '}:person:', 1, true)
  return string.sub(person_key, last + 1)
end

local function keyed_hash(person_key, secret)
  return redis.sha1hex(secret .. id_of(person_key))
end

-- Looks for a person who has no key among the group's erased people. Returns their value and its field, or else ''.
local function find_erased(person_key, group_key)
  local secret = call('HGET', group_key, 'secret')
  local field = secret and 'erased:' .. keyed_hash(person_key, secret)
  local value = field and call('HGET', group_key, field)
  return value or '', value and field
end
