-- Stores values under the ids that have none. An import stores most people and addresses this way, so it
-- takes a few commands for all the ids of one group. The values hold no block and no erasure.
--
-- KEYS        for each group: its hash, then the people
-- ARGV[6]     the channel on which the ids of changed values are published
-- ARGV[7...]  for each group: the replica's witness, the ids to publish, the number of people, then
--             each one's value. A person whose value is empty is only looked up.
--
-- Reply: {now, then for each group a list: the position and the value of each person who had one}

-- Hashing an id costs as much as storing it, so ids are not hashed in a group that has no erasure.
local function may_have_erasures(group_key)
  local page = call('HSCAN', group_key, 0, 'MATCH', 'erased:*', 'COUNT', 200)
  return page[1] ~= '0' or #page[2] > 0
end

local function add_erasures(found, group, k)
  local positions, fields = {}, {}
  for i = 1, #found do
    if not found[i] then
      positions[#positions + 1], fields[#fields + 1] = i, 'erased:' .. keyed_hash(KEYS[k + i], group.secret)
    end
  end
  for n, value in ipairs(call('HMGET', group.key, unpack(fields))) do
    found[positions[n]] = value
  end
end

local function any_missing(found)
  for i = 1, #found do
    if not found[i] then
      return true
    end
  end
end

local reply, changed = {now}, {}
local k, a = 1, 7
while k <= #KEYS do
  local count = tonumber(ARGV[a + 2])
  local found = call('MGET', unpack(KEYS, k + 1, k + count))
  if any_missing(found) and may_have_erasures(KEYS[k]) then
    local group = group_at(KEYS[k])
    if group.secret then
      add_erasures(found, group, k)
    end
  end
  local existing, created, size = {}, {}, 0
  for i = 1, count do
    local value = ARGV[a + 2 + i]
    if found[i] then
      existing[#existing + 1], existing[#existing + 2] = i - 1, found[i]
    elseif value ~= '' then
      created[size + 1], created[size + 2], size = KEYS[k + i], value, size + 2
    end
  end
  if size > 0 then
    local group = group_at(KEYS[k])
    settle(group, ARGV[a])
    set(group, 'by_import', next_time(group))
    call('MSET', unpack(created))
    changed[#changed + 1] = ARGV[a + 1]
  end
  reply[#reply + 1] = existing
  k, a = k + count + 1, a + count + 3
end
if #changed > 0 then
  call('PUBLISH', ARGV[6], table.concat(changed))
end
publish_announcements(KEYS[1])
return reply
