-- Settles many takes in order. Each pays all of its charges or none.
-- The arithmetic is that of arithmetic.go and settle.go, to the bit.
--
-- KEYS     the meters: a slice is a hash; a bucket or a window is a string of
--          STATE, or of WARM_STATE where it has a warm-up. A window's STATE is followed
--          by the marks of the last runs that paid it. After the meters comes a receipt for
--          each correction, which holds the sequence number of the last one applied.
-- ARGV[4]  the distinct limits, each as LIMIT
-- ARGV[5]  for each key, its limit and what all takes together ask of it, as METER
-- ARGV[6]  for each take, its number of charges as COUNT, then each CHARGE
-- ARGV[7]  how long a slice is kept, and a lasting bucket once it is full, in milliseconds
-- ARGV[8]  this run's mark, 4 random bytes
-- ARGV[9]  the corrections, each a CORRECTION and then its DOUBTs (see debts.go)
-- ARGV[10], ARGV[11]  the start and end of the caller's last outage, if it had one
--
-- Reply: {now, each meter's WARM_STATE before the first take, a 0 or 1 for each
-- take or nothing if all are allowed}.
local LIMIT = '<BBdddddddd' -- shape, lasting, capacity, rate, per, warmup, max_rate, message, period_start, period_end
local METER = '<Hddi4' -- number of the limit, amount, floor, messages
local STATE = '<dd' -- value, at
local WARM_STATE = '<ddd' -- value, at, since
local MARKED_STATE = '<ddc0c0' -- value, at, this run's mark, the earlier marks
-- Charges on one key may differ in capacity: after a reload, or by an override.
local CHARGE = '<HBBddddi4' -- number of the key, mode, quota, amount, floor, capacity, expiry, messages
local COUNT = '<H'
local CORRECTION = '<HdddH' -- number of the key, sequence, amount, expiry, number of doubts
local DOUBT = '<c4d' -- mark, amount
local METER_SIZE, STATE_SIZE, MARK_SIZE, MARKS = 22, 16, 4, 6
local BUCKET, SLICE = 0, 1
local BORROW, DRAIN, RECORD = 1, 2, 3
local SHADOW = 255 -- in place of a quota
local SLACK, MAX_AMOUNT = 1e-3, 2 ^ 50
local LONGEST_MS, GRACE_MS = 315360000000, 5000
local DAY = 86400000000

local MGET_KEYS = 1000 -- One unpack must fit on Lua's stack.

local call, spread, pack, unpack = redis.call, unpack, struct.pack, struct.unpack

local outage_start, outage_end = tonumber(ARGV[10]), min(now, tonumber(ARGV[11]) or 0)

-- This is the counterpart of Limit.WindowEnd. Of a calendar, the script knows only the current
-- period. For a time outside it, the result is no earlier than the true end, and on the same side of now.
local function window_end(limit, at)
  if limit.period_end == 0 then
    return at - at % limit.per + limit.per
  elseif at < limit.period_start then
    return limit.period_start
  elseif at < limit.period_end then
    return limit.period_end
  end
  return at + 2 * limit.per
end

local limits, offset = {}, 1
while offset <= #ARGV[4] do
  local l = {}
  l.shape, l.lasting, l.capacity, l.rate, l.per, l.warmup, l.max_rate, l.message, l.period_start, l.period_end, offset =
    unpack(LIMIT, ARGV[4], offset)
  limits[#limits + 1] = l
end

local meters = #ARGV[5] / METER_SIZE

-- Find the corrections that have not been applied yet.
local corrections, receipt = {}, meters
offset = 1
while offset <= #ARGV[9] do
  local c, row, doubts = {doubts = {}}
  row, c.sequence, c.amount, c.expiry, doubts, offset = unpack(CORRECTION, ARGV[9], offset)
  for i = 1, doubts do
    local doubt = {}
    doubt.mark, doubt.amount, offset = unpack(DOUBT, ARGV[9], offset)
    c.doubts[i] = doubt
  end
  receipt = receipt + 1
  c.receipt = KEYS[receipt]
  if now < c.expiry and c.sequence > (tonumber(call('GET', c.receipt)) or 0) then
    corrections[row] = c
  end
end

-- Returns a meter's value after a correction. A correction never puts a bucket into debt.
local function corrected(c, limit, value, marks)
  if limit.shape == BUCKET then
    return max(min(value, 0), min(limit.capacity, value - c.amount))
  end
  for _, doubt in ipairs(c.doubts) do
    if string.find(marks or '', doubt.mark, 1, true) then
      value = value - doubt.amount
    end
  end
  return min(MAX_AMOUNT, max(0, value + c.amount))
end

-- Read every meter, and advance it to now. `written` has the messages of each
-- meter that must be written. A bucket is written even if its takes are refused,
-- so that its warm-up runs, and its key lives as long as its present limit needs.
local limit_of, values, ats, sinces, before, written = {}, {}, {}, {}, {}, {}
local amounts, counts, ample = {}, {}, true
local strings, marks = {}, {}
for first = 1, meters, MGET_KEYS do
  strings[#strings + 1] = call('MGET', spread(KEYS, first, min(first + MGET_KEYS - 1, meters)))
end
offset = 1
for row = 1, meters do
  local number, amount, floor
  number, amount, floor, counts[row], offset = unpack(METER, ARGV[5], offset)
  local limit, index = limits[number], (row - 1) % MGET_KEYS
  local stored = strings[(row - 1 - index) / MGET_KEYS + 1][index + 1]
  local value, at, since = 0, now, 0
  if limit.shape == SLICE then
    value = tonumber(call('HGET', KEYS[row], 'spent')) or 0
  elseif limit.shape == BUCKET then
    local idle = COLD_AFTER
    value = limit.capacity
    if stored then
      value, at = unpack(STATE, stored)
      if limit.warmup > 0 and #stored > 16 then
        since = unpack('<d', stored, 17)
      end
      idle, written[row] = max(0, now - at), 0
      if at < outage_end and limit.lasting == 1 then
        -- The bucket gains no tokens during the outage.
        value, at = refill(limit, value, at - since, max(0, outage_start - at)), outage_end
      end
      value, at = refill(limit, value, at - since, max(0, now - at)), max(at, now)
    end
    if limit.warmup > 0 then
      if idle >= COLD_AFTER then
        value, since = min(value, cold_level(limit)), now
      end
      sinces[row], written[row] = since, 0
    end
  elseif stored then
    value, at = unpack(STATE, stored)
    if window_end(limit, at) <= now then
      value = 0
    else
      marks[row] = string.sub(stored, STATE_SIZE + 1, STATE_SIZE + (MARKS - 1) * MARK_SIZE)
    end
    at = max(at, now)
  end
  if corrections[row] then
    value, written[row] = corrected(corrections[row], limit, value, marks[row]), 0
  end
  limit_of[row], values[row], ats[row], amounts[row] = limit, value, at, amount
  ample = ample and amount + floor <= (limit.shape == BUCKET and value or limit.capacity - value)
  before[row] = pack(WARM_STATE, value, at, since)
end

local function spend(row, mode, amount, capacity)
  local value = values[row]
  if limit_of[row].shape ~= BUCKET then
    values[row] = min(MAX_AMOUNT, max(0, value + amount))
  elseif mode == DRAIN then
    values[row] = min(value, 0 - amount)
  else
    values[row] = min(capacity, value - amount)
  end
end

-- If every meter has room for all takes, they need not be decoded.
local takes, verdicts = ARGV[6], {}
if ample then
  takes = ''
  for row = 1, meters do
    if amounts[row] > 0 then
      values[row] = values[row] + (limit_of[row].shape == BUCKET and -amounts[row] or amounts[row])
      written[row] = counts[row]
    end
  end
end

-- Otherwise settle the takes one by one.
-- `unmarked` has the meters of refused takes: a mark says that all takes of its run paid.
local rows, olds, messages, met, unmarked = {}, {}, {}, {}, {}
offset = 1
while offset <= #takes do
  local count, row, mode, quota, amount, floor, capacity, expiry, fits, records
  local short, paid, quotas, over, last, last_over = 0, 0, 0, 0, 0, 0
  count, offset = unpack(COUNT, takes, offset)
  for i = 1, count do
    row, mode, quota, amount, floor, capacity, expiry, messages[paid + 1], offset = unpack(CHARGE, takes, offset)
    met[i] = row
    if mode ~= BORROW or not fits then
      local bucket, value = limit_of[row].shape == BUCKET, values[row]
      fits = amount < 0 or mode == DRAIN or amount + floor <= (bucket and value or capacity - value) + SLACK
      if quota == 0 then
        short = short + (fits and 0 or 1) - (mode == BORROW and 1 or 0)
      elseif quota ~= SHADOW then
        if quota ~= last then
          quotas, last = quotas + 1, quota
        end
        if not fits and quota ~= last_over then
          over, last_over = over + 1, quota
        end
      end
      if (fits or not bucket and (quota > 0 or mode == RECORD)) and (amount ~= 0 or mode == DRAIN) and ats[row] < expiry then
        paid = paid + 1
        rows[paid], olds[paid] = row, value
        spend(row, mode, amount, capacity)
        if mode == RECORD then
          records = records or {}
          records[#records + 1] = {row, amount, capacity, messages[paid]}
        end
      end
    end
  end

  local allowed = short == 0 and (quotas == 0 or over < quotas)
  for i = paid, 1, -1 do
    row = rows[i]
    if allowed then
      written[row] = (written[row] or 0) + messages[i]
    else
      values[row] = olds[i]
    end
  end
  if not allowed then
    for i = 1, count do
      unmarked[met[i]] = true
    end
  end
  if records and not allowed then
    for _, record in ipairs(records) do
      spend(record[1], RECORD, record[2], record[3])
      written[record[1]] = (written[record[1]] or 0) + record[4]
    end
  end
  verdicts[#verdicts + 1] = allowed and '1' or '0'
end

-- Redis would format a number as a float, which is slow.
local function digits(number)
  return string.format('%d', number)
end

local function window_state(row)
  return pack(MARKED_STATE, values[row], ats[row], unmarked[row] and '' or ARGV[8], marks[row] or '')
end

-- Write last, since an error would not undo a write. A key may go once its meter
-- is whole again, and cold if it has a warm-up: that is what a missing key means.
-- A lasting one (a line's or a channel's) is kept for 25 hours (ARGV[7]) after it would be full.
-- A missing key counts as a full bucket, which would release a saved burst after an outage.
for row, allowed in pairs(written) do
  local key, limit, value, at = KEYS[row], limit_of[row], values[row], ats[row]
  if limit.shape == SLICE then
    call('HSET', key, 'spent', digits(value))
    call('HINCRBY', key, 'allowed', digits(allowed))
    call('PEXPIRE', key, ARGV[7])
  elseif marks[row] and limit.per < DAY then
    -- The key has this window's expiry already. Days and months are left out, because a new calendar moves their end.
    call('SET', key, window_state(row), 'KEEPTTL')
  elseif limit.shape ~= BUCKET and at == now then
    -- All such windows end together.
    limit.life = limit.life or digits(math.ceil((window_end(limit, now) - now) / 1000) + GRACE_MS)
    call('SET', key, window_state(row), 'PX', limit.life)
  else
    local state, life = pack(STATE, value, at), at - now
    if limit.shape ~= BUCKET then
      state, life = window_state(row), window_end(limit, at) - now
    elseif value < limit.capacity then
      local slowest = limit.warmup + limit.max_rate > 0 and COLD_SHARE * limit.rate or limit.rate
      life = life + (limit.capacity - value) * limit.per / slowest
    end
    if limit.lasting == 1 then
      life = life + ARGV[7] * 1000
    end
    if sinces[row] then
      state, life = pack(WARM_STATE, value, at, sinces[row]), life + COLD_AFTER
    end
    call('SET', key, state, 'PX', digits(math.ceil(min(life / 1000, LONGEST_MS)) + GRACE_MS))
  end
end

for _, c in pairs(corrections) do
  call('SET', c.receipt, c.sequence, 'PX', math.ceil(min((c.expiry - now) / 1000, tonumber(ARGV[7]))) + GRACE_MS)
end

return {now, table.concat(before), table.concat(verdicts)}
