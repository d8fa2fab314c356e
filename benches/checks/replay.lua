-- Makes wrk send, in turn, the requests that `run --write-requests` wrote.
-- Arguments: the file, and how many requests to pipeline.
local batches, turn = {}, 0

---@param args string[]
function init(args)
  local file = assert(io.open(args[1], "rb"))
  local depth, batch = tonumber(args[2]), {}
  for one in file:read("*a"):gmatch("([^%z]+)%z") do
    batch[#batch + 1] = one
    if #batch == depth then
      batches[#batches + 1] = table.concat(batch)
      batch = {}
    end
  end
  file:close()
end

---@return string
function request()
  turn = turn % #batches + 1
  return batches[turn]
end
