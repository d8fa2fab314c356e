-- Makes wrk poll a sale's status, with a new query string each time.
local count = 0

---@return string
function request()
  count = count + 1
  return wrk.format("GET", "/v1/sales/drop?n=" .. count)
end

---@return integer milliseconds
function delay()
  return 20
end
