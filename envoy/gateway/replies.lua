-- Copies fields of the provider's JSON reply into dynamic metadata. The reply is neither buffered nor changed.
jit.off() -- Most time goes to calls of Envoy and to patterns, for which compiling costs more than it saves.
local NAMESPACE, UNREADABLE, MAX_BYTES, MAX_DEPTH = "$NAMESPACE", "$UNREADABLE", $MAX_BYTES, 64
local PATHS, HAS_BODY_RULES = {$PATHS}, $HAS_BODY_RULES
local ARRAY = {} -- the metatable that tells arrays from objects
local ESCAPES = {['"'] = '"', ["\\"] = "\\", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t"}

local function skip_space(text, at)
  return text:find("[^ \t\r\n]", at) or #text + 1
end

local function encode_utf8(code)
  if code < 0x80 then return string.char(code) end
  local tail, room = "", 0x40
  while code >= room do
    tail = string.char(0x80 + code % 0x40) .. tail
    code, room = math.floor(code / 0x40), room / 2
  end
  return string.char(0x100 - 2 * room + code) .. tail
end

-- Each parse function returns a value and the position after it, and raises an error if the text is not JSON.
local function parse_escape(text, at)
  local hex = text:match("^u(%x%x%x%x)", at)
  if not hex then return assert(ESCAPES[text:sub(at, at)]), at + 1 end
  local code, low = tonumber(hex, 16), text:match("^\\u([dD][c-fC-F]%x%x)", at + 5)
  if code >= 0xD800 and code < 0xDC00 and low then
    return encode_utf8(0x10000 + (code - 0xD800) * 0x400 + tonumber(low, 16) - 0xDC00), at + 11
  end
  if code >= 0xD800 and code < 0xE000 then code = 0xFFFD end
  return encode_utf8(code), at + 5
end

local function parse_string(text, at)
  local plain, after = text:match('^"([^%z\1-\31"\\]*)"()', at)
  if plain then return plain, after end
  assert(text:sub(at, at) == '"')
  local parts = {}
  at = at + 1
  while true do
    local run, stop, next_at = text:match('^([^%z\1-\31"\\]*)(["\\])()', at)
    parts[#parts + 1] = assert(run)
    if stop == '"' then return table.concat(parts), next_at end
    parts[#parts + 1], at = parse_escape(text, next_at)
  end
end

-- A number or a boolean is returned as its text, so a long number loses no digits. null is returned as false.
local function parse_literal(text, at)
  local word, after = text:match("^([%w.+-]+)()", at)
  if word == "null" then return false, after end
  if word == "true" or word == "false" then return word, after end
  local rest = word:match("^-?0(.*)") or word:match("^-?[1-9]%d*(.*)")
  rest = rest:match("^%.%d+(.*)") or rest
  assert(rest == "" or rest:find("^[eE][+-]?%d+$"))
  return word, after
end

local function parse_value(text, at, depth)
  at = skip_space(text, at)
  local first = text:sub(at, at)
  if first == '"' then return parse_string(text, at) end
  if first ~= "{" and first ~= "[" then return parse_literal(text, at) end
  assert(depth < MAX_DEPTH)
  local value, close = {}, "}"
  if first == "[" then value, close = setmetatable(value, ARRAY), "]" end
  at = skip_space(text, at + 1)
  if text:sub(at, at) == close then return value, at + 1 end
  while true do
    local key = #value + 1
    if first == "{" then
      key, at = parse_string(text, skip_space(text, at))
      at = assert(text:match("^[ \t\r\n]*:()", at))
    end
    value[key], at = parse_value(text, at, depth + 1)
    at = skip_space(text, at)
    if text:sub(at, at) == close then return value, at + 1 end
    assert(text:sub(at, at) == ",")
    at = at + 1
  end
end

-- Protobuf strings must be UTF-8, and Envoy logs an error for each access log entry that has another.
local UTF8_SEQUENCES = {
  "[\194-\223][\128-\191]", "\224[\160-\191][\128-\191]", "[\225-\236\238\239][\128-\191][\128-\191]",
  "\237[\128-\159][\128-\191]", "\240[\144-\191][\128-\191][\128-\191]",
  "[\241-\243][\128-\191][\128-\191][\128-\191]", "\244[\128-\143][\128-\191][\128-\191]",
}
local function is_utf8(text)
  for _, sequence in ipairs(UTF8_SEQUENCES) do
    if not text:find("[\128-\255]") then return true end
    text = text:gsub(sequence, ".")
  end
  return not text:find("[\128-\255]")
end

-- Appends the scalars at a dotted path to found. "*" stands for every element of an array, as does the path's end.
local function collect(value, path, found)
  if type(value) == "string" and path == "" then
    assert(is_utf8(value))
    found[#found + 1] = value
  elseif type(value) == "table" then
    local key, rest = path:match("^([^.]*)%.?(.*)")
    if getmetatable(value) ~= ARRAY then
      if path ~= "" then collect(value[key], rest, found) end
    elseif key == "*" or path == "" then
      for _, element in ipairs(value) do collect(element, rest, found) end
    end
  end
  return found
end

local function read_fields(text)
  local document, after = parse_value(text, 1, 0)
  assert(skip_space(text, after) > #text)
  local fields = {}
  for _, path in ipairs(PATHS) do fields[path] = collect(document, path, {}) end
  return fields
end

local function store(handle, key, value)
  handle:streamInfo():dynamicMetadata():set(NAMESPACE, key, value)
end

-- The default rules act only on an errcode that is not 0. Most replies show without parsing that they have none.
local function may_have_error(text)
  local _, last = text:find("errcode", 1, true)
  local only_zero = not last or text:find('^" *: *0 *[,}]', last + 1) and not text:find("errcode", last, true)
  return not only_zero or text:find("\\u", 1, true)
end

function envoy_on_response(handle)
  local chunks, size = {}, 0
  for chunk in handle:bodyChunks() do
    local length = chunk:length()
    size = size + length
    if size > MAX_BYTES then return store(handle, UNREADABLE, true) end
    if length > 0 then chunks[#chunks + 1] = chunk:getBytes(0, length) end
  end
  local text = table.concat(chunks)
  if not (HAS_BODY_RULES or may_have_error(text)) or skip_space(text, 1) > size then return end
  if handle:headers():get("x-pacegate-reason") then return end -- This is a refusal by Pacegate.
  local readable, fields = pcall(read_fields, text)
  if not readable then return store(handle, UNREADABLE, true) end
  local stored = false
  for path, values in pairs(fields) do
    if #values > 0 then
      store(handle, path, #values == 1 and values[1] or values)
      stored = true
    end
  end
  -- This tells a reply that has none of the fields from one that no filter read.
  if not stored then store(handle, UNREADABLE, false) end
end
