-- Runs one step on each group, and reports the group's state.
--
-- KEYS        the groups
-- ARGV[6...]  for each: the replica's witness, the step, and the step's two arguments
--
-- Reply: {now, the names of a state's values, then each group's state}
local steps = {}

-- The first import leaves a token, which later ones adopt. An import completes only where the token
-- that it began with is still there, so never in a group that has lost anything since.
function steps.begin(group, token)
  call('HSETNX', group.key, 'begun', token)
  set(group, 'reimported', next_time(group))
end

-- The mode is 'accept' to end lost consent too, and 'check' to leave the group unmarked.
function steps.complete(group, token, mode)
  if call('HGET', group.key, 'begun') ~= token or mode == 'check' then
    return
  end
  set(group, 'imported', '1')
  if mode == 'accept' then
    set(group, 'lost', false)
    set(group, 'spread', false)
    local time = math.max(next_time(group), group.witnessed)
    for _, name in ipairs({'accepted', 'acknowledged', 'confirmed_acknowledged'}) do
      set(group, name, time)
    end
    announce(group, 'confirmed', digits(time), 0)
  end
end

-- Records the times of writes that a Redis replica has, and tells all Pacegate replicas.
function steps.confirm(group, acknowledged, by_import)
  for name, time in pairs({confirmed_acknowledged = acknowledged, confirmed_by_import = by_import}) do
    set(group, name, math.max(tonumber(time), tonumber(call('HGET', group.key, name)) or 0))
  end
  announce(group, 'confirmed', acknowledged, by_import)
end

-- Applies a loss that was found in any group of the same server, unless it has been accepted since.
function steps.spread(group, cause, found_at)
  if tonumber(found_at) > group.accepted and (not group.lost or group.lost == 'failover') then
    mark_lost(group, cause)
  end
  set(group, 'spread', false)
end

function steps.evicted(group)
  if group.acknowledged == 0 and string.sub(ARGV[4], 1, 1) == '0' then
    mark_lost(group, 'imports')
  elseif not group.lost or group.lost == 'failover' then
    mark_lost(group, 'eviction')
  end
end

-- Sets the field `checked` or `indexed`, if the work was done on this run of this server.
function steps.finish(group, name, run)
  if run == run_id() then
    set(group, name, run)
  end
end

function steps.canonical(group)
  set(group, 'canonical', '1')
end

function steps.restored(group, version)
  set(group, 'restored', version ~= '' and version)
end

function steps.settle(group)
  set(group, 'summary', summary_of(group))
end

-- The first three are worked out, and the others are the group's fields.
local reported = {'run', 'cause', 'summarized', 'server', 'checked', 'indexed', 'canonical', 'begun', 'secret', 'lost', 'lost_at', 'spread', 'listed',
  'acknowledged', 'by_import', 'confirmed_acknowledged', 'confirmed_by_import'}

local reply = {now, reported}
for i, key in ipairs(KEYS) do
  local group, witness, step, first, second = group_at(key), unpack(ARGV, 2 + 4 * i, 5 + 4 * i)
  group.witnessed = tonumber(string.match(witness, '%d+'))
  if step ~= 'look' then
    settle(group, witness)
    steps[step](group, first, second)
  end
  reply[i + 2] = {run_id(), assess(group, witness), group.summary == summary_of(group) and '1', unpack(call('HMGET', key, unpack(reported, 4)))}
end
publish_announcements(KEYS[1])
return reply
