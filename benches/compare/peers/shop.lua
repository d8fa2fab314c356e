-- The same shop as the axum peer, inside nginx: a token check, the Redis script in purchase.lua,
-- and a flag in each worker that refuses everyone once Redis has said sold out.
local ffi = require "ffi"
local cjson = require "cjson.safe"
local base64 = require "ngx.base64"
local redis = require "nginx.redis"

-- OpenSSL through the FFI, as lua-resty-jwt does it. nginx has the library loaded already.
ffi.cdef [[
void *HMAC_CTX_new(void);
const void *EVP_sha256(void);
int HMAC_Init_ex(void *context, const void *key, int key_length, const void *digest, void *engine);
int HMAC_Update(void *context, const char *data, size_t length);
int HMAC_Final(void *context, unsigned char *out, unsigned int *length);
int CRYPTO_memcmp(const void *a, const void *b, size_t length);
]]
local C = ffi.C

local HOLD_SECONDS = 600
local CLOCK_SKEW_SECONDS = 60
local POOL = {pool_size = 1024}
local ORDER = '{"id":"%d","sale":"%s","sku":"%s","user":%s,"quantity":1,"state":"held",'
  .. '"created_at":"%s","updated_at":"%s","expires_at":"%s"}'

local shop = {}
local settings, hmac
local digest = ffi.new("unsigned char[32]")
local sold_out = false

---@param given {secret: string, sale: string, sku: string, redis: string, script_sha: string}
function shop.configure(given)
  settings = given
  -- Keyed once: setting the key for each token would cost more than the hash.
  hmac = C.HMAC_CTX_new()
  assert(C.HMAC_Init_ex(hmac, given.secret, #given.secret, C.EVP_sha256(), nil) == 1)
end

---@param part string
---@return table?
local function decode_part(part)
  local value = cjson.decode(base64.decode_base64url(part) or "")
  return type(value) == "table" and value or nil
end

---@param authorization string?
---@return string? shopper
local function shopper(authorization)
  if not authorization or authorization:sub(1, 7) ~= "Bearer " then return nil end
  local first = authorization:find(".", 8, true)
  local second = first and authorization:find(".", first + 1, true)
  local signature = second and base64.decode_base64url(authorization:sub(second + 1))
  if not signature or #signature ~= 32 then return nil end

  C.HMAC_Init_ex(hmac, nil, 0, nil, nil)
  C.HMAC_Update(hmac, authorization:sub(8, second - 1), second - 8)
  C.HMAC_Final(hmac, digest, nil)
  if C.CRYPTO_memcmp(digest, signature, 32) ~= 0 then return nil end

  local header = decode_part(authorization:sub(8, first - 1))
  local claims = decode_part(authorization:sub(first + 1, second - 1))
  if not header or header.alg ~= "HS256" or not claims then return nil end
  if type(claims.exp) ~= "number" or claims.exp + CLOCK_SKEW_SECONDS < ngx.time() then return nil end
  return type(claims.sub) == "string" and claims.sub or nil
end

---@return boolean
local function asks_for_one_unit()
  ngx.req.read_body()
  local body = ngx.req.get_body_data()
  if not body then return true end
  local purchase = cjson.decode(body)
  return type(purchase) == "table"
    and (purchase.sku or settings.sku) == settings.sku
    and (purchase.quantity or 1) == 1
end

---@param status integer
---@param body string
local function reply(status, body)
  ngx.status = status
  ngx.header["Content-Length"] = #body
  ngx.print(body)
end

---Runs one command on a pooled connection.
---@param command string
---@return any result nil where Redis failed
local function ask_redis(command, ...)
  local connection = redis:new()
  if not connection:connect(settings.redis, POOL) then return nil end
  local result = connection[command](connection, ...)
  connection:set_keepalive()
  return result
end

local formatted_second, created_at, expires_at

---Orders made in the same second share their formatted times.
---@param second integer
local function format_times(second)
  if second == formatted_second then return end
  formatted_second = second
  created_at = os.date("!%Y-%m-%dT%H:%M:%SZ", second)
  expires_at = os.date("!%Y-%m-%dT%H:%M:%SZ", second + HOLD_SECONDS)
end

function shop.purchase()
  local user = shopper(ngx.var.http_authorization)
  if not user then return reply(401, '{"error":"unauthorized"}') end
  if not asks_for_one_unit() then return reply(400, '{"error":"bad_request"}') end
  if sold_out then return reply(409, '{"error":"sold_out"}') end

  local now_ms = ngx.now() * 1000
  local result = ask_redis("evalsha", settings.script_sha, 2, "stock", "orders", user, now_ms)
  if not result then return reply(503, '{"error":"unavailable"}') end
  if result[1] == 409 then
    sold_out = true
    return reply(409, '{"error":"sold_out"}')
  end
  format_times(math.floor(result[3] / 1000))
  return reply(result[1], ORDER:format(
    result[2], settings.sale, settings.sku, cjson.encode(user), created_at, created_at, expires_at))
end

function shop.sale()
  local available = tonumber(ask_redis("get", "stock"))
  if not available then return reply(503, '{"error":"unavailable"}') end
  return reply(200, cjson.encode {
    id = settings.sale,
    items = {{sku = settings.sku, available = available}},
  })
end

return shop
