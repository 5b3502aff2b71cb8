-- Gives send records their outcome, if they are still of the same attempt and have none. It is the
-- counterpart of store.OutcomeUpdate.Apply for an outcome that changes no caps.
--
-- KEYS        for each: the person's notes
-- ARGV[4]     a byte for each: the outcome
-- ARGV[5...]  for each: the note's name, and the attempt's varint
--
-- Reply: {now, 1}
local call, sub = redis.call, string.sub
local NUMBER = '[\128-\255]*[^\128-\255]'
-- After the attempt come the time, the kind and the life. The outcome and the mark of an event are then both 0.
local UNTIL_OUTCOME = '^' .. NUMBER .. NUMBER .. NUMBER .. '()%z%z'

for i, key in ipairs(KEYS) do
  local name, attempt = ARGV[3 + 2 * i], ARGV[4 + 2 * i]
  local note = call('HGET', key, name)
  -- The attempt follows the four bytes of the expiry.
  local at = note and string.find(note, attempt, 5, true) == 5 and string.match(note, UNTIL_OUTCOME, 5 + #attempt)
  if at then
    call('HSET', key, name, sub(note, 1, at - 1) .. sub(ARGV[4], i, i) .. sub(note, at + 1))
  end
end
return {now, 1}
