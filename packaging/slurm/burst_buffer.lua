-- Slurm's burst buffer plugin for Spillway, for Slurm 22.05 and later. See docs/guide/slurm.md.
--
-- It only passes each step on to `spillway slurm`. It uses only each hook's first arguments, which
-- are the same in every release of Slurm.

local POOL = "spillway"
local MIB = 1024 * 1024

local function quote(word)
    return "'" .. tostring(word):gsub("'", "'\\''") .. "'"
end

-- Runs `spillway slurm`, and returns whether it succeeded and all that it printed. The shell prints
-- the exit status, since Lua 5.1's io.popen does not return it.
local function spillway(prefix, ...)
    local words = {prefix, "spillway", "slurm"}
    for _, word in ipairs({...}) do
        words[#words + 1] = quote(word)
    end
    local pipe, cause = io.popen(table.concat(words, " ") .. ' </dev/null 2>&1; printf "\\n%s" $?')
    if not pipe then
        return false, cause
    end
    local printed = pipe:read("*a") or ""
    pipe:close()
    local output, status = printed:match("^(.-)\n*\n(%d+)$")
    return status == "0", (output or printed):gsub("^spillway slurm %a+: ", "") .. ""
end

local AS_ROOT = '$([ "$(id -u)" = 0 ] || echo sudo -n)'

local function answer(succeeded, output)
    if succeeded then
        return slurm.SUCCESS
    end
    return slurm.ERROR, output
end

local function step(name, job_id, job_script)
    local succeeded, output = spillway(AS_ROOT, "step", name, job_id, job_script)
    for warning in output:gmatch("warning: ([^\n]*)") do
        slurm.log_info("spillway: JobId=%s: %s", job_id, warning)
    end
    return succeeded, output
end

local function write_file(path, text)
    local file, cause = io.open(path, "w")
    if not file then
        return false, cause
    end
    file:write(text)
    return file:close()
end

local function check(script, nodes)
    local succeeded, output = spillway("", "check", "--json", "--nodes", nodes, script)
    local from, to = output:find(script, 1, true)
    return succeeded, from == 1 and output:sub(to + 1):gsub("^:(%d)", "line %1"):gsub("^: ", "") .. "" or output
end

-- The job's variables are kept in StateSaveLocation, so that a backup controller has them too.
local function environment_file(job_id, job_script)
    return (job_script:match("^(.*)/hash%.%d/") or ".") .. "/spillway." .. job_id
end

-- It comes last, so that the job's own libraries, such as a profiler, see each call first.
local function add_preload(environment, library)
    local own = environment and environment.LD_PRELOAD or ""
    if environment and library and not own:find("libspillway-preload", 1, true) then
        environment.LD_PRELOAD = own == "" and library or own .. ":" .. library
    end
end

-- What srun and sbatch take as --bb="capacity=10GB access=striped" is a jobdw directive.
local function as_directives(given)
    if not given then
        return ""
    end
    if given:find("^%s*[%a_]+=") then
        return "#DW jobdw " .. given:gsub(",%s*([%a_]+=)", " %1") .. "\n"
    end
    return given .. "\n"
end

-- For job_submit.lua. Slurm recognises only one directive prefix, requires a pool, and reads 3.5TB
-- as 3 bytes. So this adds a #BB_LUA line for Slurm, with the job's total capacity in bytes.
function spillway_job_submit(job_desc)
    local given = as_directives(job_desc.burst_buffer)
    local text = given .. (job_desc.script or "")
    if not (("\n" .. text):find("\n[ \t]*#[Dd][Ww]%s") or ("\n" .. text):find("\n[ \t]*#[Bb][Bb]%s")) then
        return slurm.SUCCESS
    end

    local script = os.tmpname()
    local nodes = job_desc.min_nodes
    local succeeded, output = write_file(script, text)
    if succeeded then
        succeeded, output = check(script, nodes >= 1 and nodes <= 10000000 and ("%d"):format(nodes) or 1)
    end
    os.remove(script)
    if not succeeded then
        slurm.log_user("%s", output)
        return slurm.ERROR
    end
    for note in output:gmatch("note: ([^\n]*)") do
        slurm.log_user("%s", note)
    end
    local bytes = output:match('"capacity_bytes": (%d+)')
    if output:match('"directives": (%d+)') ~= "0" then
        local request = bytes == "0" and POOL or "capacity=" .. bytes .. " pool=" .. POOL
        job_desc.burst_buffer = given .. "#BB_LUA " .. request
        add_preload(job_desc.environment, output:match('"preload": "([^"]+)"'))
    end
    return slurm.SUCCESS
end

function slurm_bb_job_process(job_script)
    return answer(check(job_script, 1))
end

-- After a failure, Slurm keeps the size that it had.
function slurm_bb_pools()
    local succeeded, output = spillway(AS_ROOT, "pool", "--json")
    local bytes = succeeded and tonumber(output:match('"pool_bytes": (%d+)'))
    if not bytes then
        return slurm.ERROR, output
    end
    return slurm.SUCCESS,
        ('{"pools": [{"id": "%s", "quantity": %.0f, "granularity": %d}]}'):format(POOL, math.floor(bytes / MIB), MIB)
end

function slurm_bb_setup(job_id, _, _, _, _, job_script)
    local succeeded, output = step("setup", job_id, job_script)
    if not succeeded then
        return slurm.ERROR, output
    end
    local lines = {}
    for line in output:gmatch("[^\n]+") do
        lines[#lines + 1] = line:match("^%u[%w_]*=.*") and line .. "\n" or nil
    end
    return answer(write_file(environment_file(job_id, job_script), table.concat(lines)))
end

function slurm_bb_data_in(job_id, job_script)
    return answer(step("data_in", job_id, job_script))
end

-- This runs under slurmctld's locks, so it only copies the file that the setup step wrote.
function slurm_bb_paths(job_id, job_script, path_file)
    local file, cause = io.open(environment_file(job_id, job_script))
    if not file then
        return slurm.ERROR, cause
    end
    local text = file:read("*a")
    file:close()
    return answer(write_file(path_file, text))
end

function slurm_bb_pre_run(job_id, job_script)
    return answer(step("pre_run", job_id, job_script))
end

function slurm_bb_data_out(job_id, job_script)
    return answer(step("data_out", job_id, job_script))
end

function slurm_bb_job_teardown(job_id, job_script, hurry)
    os.remove(environment_file(job_id, job_script))
    return answer(step(hurry == "true" and "hurry" or "teardown", job_id, job_script))
end

function slurm_bb_get_status()
    local succeeded, output = spillway(AS_ROOT, "pool")
    return succeeded and slurm.SUCCESS or slurm.ERROR, output .. "\n"
end

-- The steps above return only when they are done, so there is nothing to poll. A job's real size is
-- what it asked for.
local function nothing_to_do()
    return slurm.SUCCESS
end
slurm_bb_test_data_in = nothing_to_do
slurm_bb_real_size = nothing_to_do
slurm_bb_post_run = nothing_to_do
slurm_bb_test_data_out = nothing_to_do
