-- Stores what assess.lua found, and keeps a group's consent times and its list of blocked people.
--
-- ARGV[5]  a random text, for the secret of a group that has none

local function digits(number)
  return string.format('%.0f', number)
end

-- The summary has the form of a witness's argument (see witness.go), and never equals one while consent is lost.
local summarized = {acknowledged = true, by_import = true, server = true, imported = true, restored = true, lost = true}
local function summary_of(group)
  return string.format('%.0f %.0f %s %s %s%s', group.acknowledged, group.by_import, group.server or '', group.imported or '',
    group.restored or '', group.lost and ' lost' or '')
end

local function set(group, name, value)
  if value then
    call('HSET', group.key, name, type(value) == 'number' and digits(value) or value)
  else
    call('HDEL', group.key, name)
  end
  group[name] = value
  if summarized[name] then
    set(group, 'summary', summary_of(group))
  end
end

-- Returns a time later than all that the group has, even if the server's clock has gone back.
local function next_time(group)
  return 1 + math.max(now, group.acknowledged, group.by_import, group.gap_to, group.accepted, group.reimported)
end

-- A run publishes once on each channel, at its end.
local announcements, everyone_changed = {}, false
local function announce(group, ...)
  announcements[#announcements + 1] = table.concat({string.match(group.key, '{g(%d+)}:group$'), ...}, ' ')
end

local function publish_announcements(group_key)
  local prefix = string.match(group_key, '^(.*){g%d+}:group$')
  if #announcements > 0 then
    call('PUBLISH', prefix .. 'consent', table.concat(announcements, '\n'))
  end
  if everyone_changed then
    call('PUBLISH', prefix .. 'changes', '')
  end
end

local function mark_lost(group, cause)
  if cause == 'imports' then
    set(group, 'imported', false)
    set(group, 'reimported', next_time(group))
  else
    set(group, 'lost', cause)
    set(group, 'lost_at', now)
  end
  -- An import that is under way must not complete.
  set(group, 'begun', false)
  everyone_changed = true
end

-- Stores the group's assessment, and makes the group this server's.
local function settle(group, witness)
  local cause = assess(group, witness)
  if group.server ~= run_id() then
    if group.secret and not group.server then
      -- The released version made a secret only for an erasure.
      set(group, 'acknowledged', next_time(group))
      set(group, 'confirmed_acknowledged', group.acknowledged)
    end
    set(group, 'secret', group.secret or redis.sha1hex(ARGV[5] .. group.key))
    set(group, 'gap_from', math.max(group.acknowledged, group.by_import))
    set(group, 'gap_to', next_time(group))
    set(group, 'server', run_id())
  end
  if group.lost and (not cause or cause == 'imports') then
    set(group, 'lost', false)
    everyone_changed = true
  end
  if cause == 'imports' then
    group.reimported = math.max(group.reimported, tonumber(string.match(witness, ' (%d+)')))
    mark_lost(group, cause)
  elseif cause and cause ~= group.lost then
    mark_lost(group, cause)
    set(group, 'spread', cause ~= 'failover' and '1')
  end
end

-- These are flags in the second byte of a stored profile.
local blocked, erased = 2, 16
local function listed_flags(value)
  return bit.band(string.byte(value, 2) or 0, blocked + erased)
end

-- Lists a person as blocked or not, and tells the replicas their new flags.
local function list(person_key, group, flags)
  local hash = string.sub(keyed_hash(person_key, group.secret), 1, 16)
  set(group, 'blocked:' .. hash, flags == blocked and '1')
  local previous = tonumber(call('HGET', group.key, 'listed')) or 0
  set(group, 'listed', math.max(previous + 1, now))
  announce(group, 'listed', digits(previous), digits(group.listed), hash, flags)
end
