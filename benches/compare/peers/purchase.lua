-- Runs inside Redis, for both axum and nginx. KEYS: stock, orders. ARGV: shopper, time in ms.
-- Returns the HTTP status, the order's number and the time it was made.
local order = redis.call('HGET', KEYS[2], ARGV[1])
if order then
  local number, created_ms = struct.unpack('dd', order)
  return {200, number, created_ms}
end

local number = redis.call('DECR', KEYS[1])
if number < 0 then
  redis.call('INCR', KEYS[1])
  return {409, 0, 0}
end

local created_ms = tonumber(ARGV[2])
redis.call('HSET', KEYS[2], ARGV[1], struct.pack('dd', number, created_ms))
return {201, number, created_ms}
