-- Every step of the ledger. ARGV[1] names the step, ARGV[2] is the furthest position
-- that the caller has seen, and the rest belongs to the step. The reply is the
-- clock, the position, why records were lost or '', and then the step's own answers.
--
-- Times are microseconds since 1970. A record is a field of one hash, and so is the
-- state with the horizons, so that nothing can remove records and leave the state.
local records, queues = KEYS[1], { [0] = KEYS[2], [1] = KEYS[3] } -- by kind: random, chosen
local step, seen = ARGV[1], tonumber(ARGV[2])
local call, pack, read, sub, max = redis.call, struct.pack, struct.unpack, string.sub, math.max

local FORMAT = 1
local STATE = 'state' -- holds the format, both horizons, the position and the server
-- A record is its fingerprint, owner, kind, date and the end of its lease, and then
-- its label, or its outcome once it is finished. record.go reads the same layout.
local RECORD, NO_LEASE, FINISHED = '>c16c8Bdd', 0, -1
local CLAIM, RENEW, FINISH = 0, 1, 2

local time = call('TIME')
local now = time[1] * 1000000 + time[2]

local function field(info, name)
	local _, last = string.find(info, '\n' .. name .. ':', 1, true)
	if not last then
		error({ err = 'ERR INFO does not report ' .. name .. ', so a loss of records could not be noticed' })
	end
	return string.match(info, '^%w*', last + 1)
end

local replication = call('INFO', 'replication')
if field(replication, 'role') ~= 'master' then
	return redis.error_reply('READONLY the server is a replica, and the ledger needs the primary')
end
-- A primary takes a new replication ID whenever its history may have forked, which
-- includes each restart and promotion. Its own replicas rely on that.
local server = field(replication, 'master_replid')

local horizons, position, lost = { [0] = 0, [1] = 0 }, 0, ''
local state = call('HGET', records, STATE)
if state then
	local format = tonumber(string.match(state, '^%d+'))
	if format and format > FORMAT then
		return redis.error_reply('ERR the ledger has format ' .. format .. ', which is newer than format ' .. FORMAT .. '; upgrade dogen')
	end
	local random, chosen, at, writer = string.match(state, '^' .. FORMAT .. ' (%d+) (%d+) (%d+) (%w+)$')
	if not writer then
		return redis.error_reply('ERR the ledger is corrupt: its state cannot be read')
	end
	horizons[0], horizons[1], position = tonumber(random), tonumber(chosen), tonumber(at)
	if writer ~= server then
		lost = 'the server has restarted, or a replica was promoted'
	elseif position < seen then
		lost = 'an older copy was restored, or an old primary is back'
	end
elseif step == 'status' then
	return redis.error_reply('ERR this database holds no ledger')
else
	lost = 'its keys were flushed, or did not outlast a restart'
end
if lost ~= '' then
	-- The jump puts every other server's copy behind, which shows a return to an old primary.
	horizons[0], horizons[1], position = max(horizons[0], now), max(horizons[1], now), max(position, seen) + 1e9
end

-- save writes the state, and any fields and values that are given.
local function save(...)
	position = position + 1
	call('HSET', records, STATE, string.format('%d %d %d %d %s', FORMAT, horizons[0], horizons[1], position, server), ...)
end

-- A server at its maxmemory refuses a script only at its first write, and never a
-- deletion. This lets through the writes that need no room.
local function allowWhenFull()
	call('HDEL', records, '')
end

local reply = {}
local steps = {}

function steps.open() end

function steps.status()
	reply[4], reply[5] = horizons[0], horizons[1]
end

-- write applies a group. ARGV[3] is how far ahead a stamp may be, and the IDs of the
-- writes follow, and then the writes themselves. The answer to a write is 1 if it
-- took effect, the record that stood in a claim's way, or else 0.
function steps.write()
	local args, ahead, count = ARGV, tonumber(ARGV[3]), (#ARGV - 3) / 2
	local stored = call('HMGET', records, unpack(ARGV, 4, 3 + count))
	local n = 0 -- the length of changed
	local changed, added, released, grows = {}, { [0] = {}, [1] = {} }, {}, false
	for i = 1, count do
		local id, write, old = args[3 + i], args[3 + count + i], stored[i]
		local op, fingerprint, owner, kind, takeOver, stamp, age, lease, tail = read('>Bc16c8BBddd', write)
		local leaseEnd = lease == 0 and NO_LEASE or now + lease
		local new, answer = nil, 0
		if old then
			local itsFingerprint, itsOwner, itsKind, date, itsLease, label = read(RECORD, old)
			if op == CLAIM then
				answer = old
				if takeOver == 1 and itsLease > NO_LEASE and itsLease <= now and itsFingerprint == fingerprint and itsOwner ~= owner then
					new = pack(RECORD, fingerprint, owner, itsKind, max(date, now, stamp), leaseEnd) .. sub(old, label)
				end
			elseif itsOwner == owner then
				if itsLease == FINISHED then
					answer = op == FINISH and 1 or 0
				elseif op == FINISH then
					new = pack(RECORD, itsFingerprint, owner, itsKind, date, FINISHED) .. sub(write, tail)
					grows = grows or #write >= tail
				elseif op == RENEW then
					new = pack(RECORD, itsFingerprint, owner, itsKind, date, now + lease) .. sub(old, label)
				else
					released[#released + 1] = id
				end
			end
		elseif op == CLAIM and (stamp == 0 or stamp > horizons[kind] and now - age > horizons[kind] and stamp <= now + ahead) then
			local date, queue = stamp > now and stamp or now, added[kind]
			new, grows = pack(RECORD, fingerprint, owner, kind, date, leaseEnd) .. sub(write, tail), true
			queue[#queue + 1] = id
		end
		if new then
			changed[n + 1], changed[n + 2], n, answer = id, new, n + 2, 1
		end
		reply[3 + i] = answer
	end
	if n == 0 and #released == 0 then
		return
	end
	if not grows then
		allowWhenFull()
	end
	for kind, queue in pairs(added) do
		if #queue > 0 then
			call('ZADD', queues[kind], now, table.concat(queue))
		end
	end
	save(unpack(changed))
	if #released > 0 then
		call('HDEL', records, unpack(released))
	end
end

-- collect drops expired records of one kind, and raises its horizon. It answers 1 if
-- there may be more. A member of a queue is the IDs that one group claimed, end to end,
-- and its score is the time from which they are kept. Some may have been released since.
function steps.collect()
	local kind, before, limit, bytes = tonumber(ARGV[3]), now - ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6])
	local queue, dropped = queues[kind], {}
	reply[4] = 1
	while limit > 0 and bytes > 0 do
		local ids = call('ZRANGEBYSCORE', queue, '-inf', before - 1, 'LIMIT', 0, 1)[1]
		if not ids then
			reply[4] = 0
			break
		end
		call('ZREM', queue, ids) -- a deletion, so a full server allows the rest too
		for at = 1, #ids, 16 do
			local id = sub(ids, at, at + 15)
			local record = call('HGET', records, id)
			limit = limit - 1
			if record then
				local _, _, itsKind, date, leaseEnd = read(RECORD, record)
				bytes = bytes - #record
				if itsKind == kind and (leaseEnd > now or date >= before) then
					call('ZADD', queue, leaseEnd > now and now or date, id)
				elseif itsKind == kind then
					dropped[#dropped + 1], horizons[kind] = id, max(horizons[kind], date)
				end
			end
		end
	end
	if #dropped > 0 then
		save()
		call('HDEL', records, unpack(dropped))
	end
end

local before = position
steps[step]()
if lost ~= '' and position == before and step ~= 'status' then
	if state then
		allowWhenFull()
	end
	save()
end
if step == 'status' or (not state and seen == 0) then
	lost = '' -- nothing was raised, or the ledger is new
end
reply[1], reply[2], reply[3] = now, position, lost
return reply
