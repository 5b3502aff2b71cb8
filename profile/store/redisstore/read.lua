-- Reads people.
--
-- KEYS     each person's key, then each one's group, then the notes of those for whom any are wanted
-- ARGV[5]  the number of people
-- ARGV[6]  for each a QUERY, then a NAME for each note. One argument is faster than several.
--
-- Reply: {now, the values, the news, then a list of notes for each person for whom any are wanted}. What is missing
--        is nil. The news is about each person whose group is not as witnessed: their position from 0, the cause of lost
--        consent, the import mark and the restored set's version.
local QUERY = '<I4c0I4' -- the replica's witness of the group, the number of notes wanted
local NAME = '<I4c0'

local people, read = tonumber(ARGV[5]), struct.unpack
local values, news = call('MGET', unpack(KEYS, 1, people)), {}
local run = run_id()
local reply, size = {now, values, news}, 3
local queries, at, names = ARGV[6], 1, {}
for p = 1, people do
  local group_key, witness, notes = KEYS[people + p]
  witness, notes, at = read(QUERY, queries, at)
  -- Nearly always the group is this server's, and has exactly the writes that the replica knows of. Then
  -- assess would find nothing, because a time that the group has is never inside its gap.
  if call('HGET', group_key, 'summary') ~= witness or not string.find(witness, run, 1, true) then
    local group = group_at(group_key)
    news[#news + 1] = {p - 1, assess(group, witness), group.imported, group.restored}
  end
  values[p] = values[p] or find_erased(KEYS[p], group_key)
  if notes > 0 then
    for i = 1, notes do
      names[i], at = read(NAME, queries, at)
    end
    size = size + 1
    reply[size] = call('HMGET', KEYS[2 * people + size - 3], unpack(names, 1, notes))
  end
end
return reply
