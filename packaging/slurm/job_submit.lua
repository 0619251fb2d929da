-- Lets Slurm take #DW and #BB lines as they were written for other systems. See docs/guide/slurm.md.
-- If you have a job_submit.lua already, load the file and call the function from yours.

dofile(debug.getinfo(1, "S").source:match("^@(.*/)") .. "burst_buffer.lua")

function slurm_job_submit(job_desc)
    return spillway_job_submit(job_desc)
end

function slurm_job_modify()
    return slurm.SUCCESS
end
