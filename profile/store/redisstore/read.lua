-- Reads people.
--
-- KEYS        each person's key, then each one's group, then the notes of those for whom any are wanted
-- ARGV[5]     the number of people
-- ARGV[6...]  for each: the replica's witness of the group, the number of notes wanted, then their names
--
-- Reply: {now, the values, the news, then a list of notes for each person for whom any are wanted}. What is missing
--        is nil. The news is about each person whose group is not as witnessed: their position from 0, the cause of lost
--        consent, the import mark and the restored set's version.
local people = tonumber(ARGV[5])
local values, news = call('MGET', unpack(KEYS, 1, people)), {}
local run = run_id()
local reply, size = {now, values, news}, 3
local a = 6
for p = 1, people do
  local group_key, witness, notes = KEYS[people + p], ARGV[a], tonumber(ARGV[a + 1])
  -- Nearly always the group is this server's, and has exactly the writes that the replica knows of. Then
  -- assess would find nothing, because a time that the group has is never inside its gap.
  if call('HGET', group_key, 'summary') ~= witness or not string.find(witness, run, 1, true) then
    local group = group_at(group_key)
    news[#news + 1] = {p - 1, assess(group, witness), group.imported, group.restored}
  end
  values[p] = values[p] or find_erased(KEYS[p], group_key)
  if notes > 0 then
    size = size + 1
    reply[size] = call('HMGET', KEYS[2 * people + size - 3], unpack(ARGV, a + 2, a + 1 + notes))
  end
  a = a + notes + 2
end
return reply
