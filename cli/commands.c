#include "cli/commands.h"

#include "cli/feature.h"

#define ANY_USER "Works for any user, on any client."
#define ANY_OWNER "Works for the owner and for root, on any client."
#define OWN_PART "Any user gets their own part, on any client."
#define OWN_FILES "A user's command takes only their own files, and works on any client."
#define ON_NODE "Works on any node that runs spillway-staged."
#define OF_GROUP                                                                                   \
    ON_NODE "\nVariables are those of your group, or of the one in $SPILLWAY_STAGING_GROUP."

const struct command commands[] = {
    {"enable", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS, command_enable,
     "Add a burst buffer or another feature to a volume",
     "Checks every server first, and changes nothing if a check fails. If a started volume gains\n"
     "a translator, its bricks restart as with `spillway restart`. Run it again to change "
     "settings.",
     .make_options = feature_enable_options},
    {"disable", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS, command_disable,
     "Return a volume to stock Gluster",
     "Without --recall, refuses while any file has its bytes only on the PFS. First brings coded "
     "data\nback to the replicas. Restarts the bricks, unless it had only recovery.",
     .make_options = feature_disable_options},
    {"restart", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS, command_restart,
     "Restart the bricks while jobs run, as after an upgrade",
     "A replicated volume's bricks restart in turn, each once the last has healed. The clients of\n"
     "any other volume wait while all restart at once, if they have spillway-client.",
     .options = restart_options},
    {"status", "[VOLUME]", 0, 1, FOR_USERS | NAMES_VOLUME, command_status,
     "Show the buffer's fill and health",
     "Succeeds even when the volume is unhealthy; `spillway doctor` does not.\n" OWN_PART},
    {"why", "[JOB]", 0, 1, FOR_USERS, command_why, "Show why a job's writes are slow",
     "Gives its time held, queued and spilled. JOB is a name, a Slurm job's id, or the path of "
     "one\n"
     "of its files. " OWN_PART},
    {"usage", "[VOLUME]", 0, 1, FOR_USERS | NAMES_VOLUME, command_usage,
     "Show who is filling the buffer", "By user and job. " OWN_PART},
    {"undrained", "[VOLUME]", 0, 1, FOR_USERS | NAMES_VOLUME, command_undrained,
     "Show whether it is safe to power off",
     "Fails unless the PFS has everything, and then shows what it lacks, and for how "
     "long.\n" OWN_PART},
    {"doctor", "[VOLUME]", 0, 1, NAMES_VOLUME, command_doctor, "Check the whole set-up",
     "Repeats the checks of `spillway enable`, and fails if they or the status show a problem."},
    {"top", "[VOLUME]", 0, 1, FOR_USERS | NAMES_VOLUME, command_top,
     "Watch jobs, queues, fill and demotion",
     "Until Ctrl-C. With --json, each refresh is a line.\n" OWN_PART, top_options},
    {"metrics", "[VOLUME]", 0, 1, NAMES_VOLUME, command_metrics, "Print the status for Prometheus",
     "For node_exporter's textfile collector.", metrics_options},
    {"report", "[VOLUME]", 0, 1, FOR_USERS | NAMES_VOLUME, command_report,
     "Draw checkpoints, fill and throttle on an HTML page",
     "The page needs no other file. It goes back at most 24 periods, or to spillwayd's "
     "start.\n" OWN_PART,
     report_options},
    {"config check", "[FILE]", 0, 1, FOR_USERS | NO_VOLUME, command_config_check,
     "Check spillway.conf", "Names the line of a mistake, and the nearest valid key."},
    {"where", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_where,
     "Show where files' bytes are, and why", "A directory stands for the files in it. " ANY_USER},
    {"job add", "NAME", 1, 1, FOR_USERS | NO_VOLUME, command_job_add,
     "Register a job on its directory",
     "Nodes and period are learned from its writes unless given. Adding it again changes "
     "its\nsettings. " ANY_OWNER,
     job_add_options},
    {"job list", "", 0, 0, FOR_USERS, command_job_list, "Show your jobs, or as root all",
     "A figure after ~ was learned from the job's writes. " ANY_USER},
    {"job remove", "NAME", 1, 1, FOR_USERS, command_job_remove, "Forget a job, and leave its files",
     ANY_OWNER, job_name_options},
    {"job fail", "NAME", 1, 1, FOR_USERS, command_job_fail, "Report that a job has failed",
     "Its failure rate is corrected by the reports. " ANY_OWNER, job_name_options},
    {"pin", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_pin, "Keep files on the SSD",
     "Returns once they are there. A directory stands for the files that are in it "
     "now.\n" ANY_OWNER},
    {"unpin", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_unpin,
     "Let pinned files be evicted again", ANY_OWNER},
    {"prefetch", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_prefetch,
     "Bring files to the SSD ahead of a restart",
     "Makes room for them, and returns once they are there. For one period they are the last\n"
     "to leave. The newest checkpoint comes first. Fails if some do not fit, and names "
     "them.\n" ANY_OWNER,
     prefetch_options},
    {"drain", "[PATH...]", 0, UINT_MAX, FOR_USERS, command_drain, "Make files durable on the PFS",
     "Returns once the PFS has all that was closed or synced, and has caught up with renames,\n"
     "removals and attributes. Without a path, drains the whole volume.\n" OWN_FILES,
     drain_options},
    {"resume", "HOST", 1, 1, 0, command_resume, "End a server's drain",
     "After `spillway drain --server`. A reboot ends it too."},
    {"evict", "PATH...", 1, UINT_MAX, FOR_USERS, command_evict,
     "Drain files, then free their SSD copies",
     "The files stay in the volume and are read from the PFS. Directories are evicted "
     "whole.\n" OWN_FILES},
    {"recall", "PATH...", 1, UINT_MAX, 0, command_recall, "Bring evicted files back to the SSD",
     "They are evicted again when the space is needed."},
    {"release", "PATH...", 1, UINT_MAX, FOR_USERS, command_release,
     "Drain files, then free all that they take on the bricks",
     "They stay visible, like any other file on the PFS. Directories are released whole, with "
     "their\njobs and pins. " OWN_FILES},
    {"refresh", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_refresh,
     "Show what has changed on the PFS, at once",
     "Otherwise a change can take revalidate-time to show. Opening a file always checks "
     "it.\n" ANY_USER},
    {"fsck", "[VOLUME]", 0, 1, NAMES_VOLUME, command_fsck,
     "Compare the bricks with the PFS and Redis",
     "The volume can stay in use. Fails unless all is consistent, or has been made so.",
     fsck_options},
    {"restore", "[DIRECTORY]", 0, 1, 0, command_restore,
     "Import a tree now, and keep what lost bricks had not named",
     "For the whole of a mounted volume, or below one of its directories. No file's data is read.\n"
     "Files on the PFS show in the volume without this too."},
    {"exempt", "[VOLUME]", 0, 1, NAMES_VOLUME, command_exempt,
     "List what a purge of the PFS must leave alone", "The hidden directory comes first.",
     exempt_options},
    {"throttle", "[RATE]", 0, 1, 0, command_throttle, "Show, set or pause background copying",
     "RATE is per brick device, such as 200M, or unlimited. It holds on the volume's servers "
     "until\n"
     "spillwayd restarts or reloads; demotion-rate in spillway.conf is the lasting setting.\n"
     "With pause or 0, only commands demote, until resume, a rate or a reboot."},
    {"calibrate", "[VOLUME]", 0, 1, NAMES_VOLUME, command_calibrate,
     "Measure what demotion costs writes, and what reads cost",
     "Loads every brick and the PFS fully for about ten seconds, so run it on an idle volume.\nThe "
     "result is kept on each brick."},
    {"plan", "", 0, 0, FOR_USERS, command_plan, "Show how much load a buffer can take",
     "With --capacity, --write-max, --write-min and --demote-max, anyone can run it "
     "anywhere.\nOtherwise what is not given is the calibrated volume's.",
     plan_options},
    {"stage-in", "URI DEST", 2, 2, FOR_USERS | NO_VOLUME, command_stage_in,
     "Copy job input into a volume, and record its source",
     "URI may be a path, or a quoted pattern of paths. A directory's contents go into DEST, with "
     "all\n"
     "that `rsync -aHAXS` keeps. Run it again to go on after an interruption. With recovery, it\n"
     "returns once the files can be recovered, or warns. " ANY_USER,
     stage_in_options},
    {"stage-out", "PATH DEST", 2, 2, FOR_USERS | NO_VOLUME, command_stage_out,
     "Copy job output to where it is kept",
     "Copies as stage-in does, but replaces nothing until all is copied and synced. If DEST is on\n"
     "the volume's PFS, the copies share the drained files' blocks where they can.\n" ANY_USER,
     stage_out_options},
    {"source set", "PATH URI", 2, 2, FOR_USERS | NO_VOLUME, command_source_set,
     "Record the source of input that is already there",
     "A directory's files have their sources below URI. " ANY_OWNER, source_set_options},
    {"source show", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_source_show,
     "Show files' sources, and whether they can be recovered", ANY_USER},
    {"source scan", "JOBSCRIPT", 1, 1, FOR_USERS | NO_VOLUME, command_source_scan,
     "Find the staging commands in a job script",
     "Knows cp, scp, rsync, curl, wget, globus-url-copy and #DW stage_in. Runs none of the script.",
     source_scan_options},
    {"recover", "[PATH...]", 0, UINT_MAX, FOR_USERS, command_recover,
     "Check job input, and fetch what is lost of it",
     "Returns once all of it can be read, as a job's prolog needs. " ANY_USER, recover_options},
    {"protect", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_protect,
     "Show how many failures files survive, or set their class",
     "A directory's class holds for all below it. Anyone can look; the owner and root can change.",
     protect_options},
    {"scrub", "[PATH...]", 0, UINT_MAX, FOR_USERS, command_scrub,
     "Verify erasure-coded data, and repair it",
     "Fails if anything could not be repaired. Without a path it covers the volume, and needs "
     "root\non a server."},
    {"salvage", "", 0, 0, 0, command_salvage,
     "Restore coded files that have lost all their replicas",
     "Needs root on a server, and every brick up. It replaces no file.", salvage_options},
    {"layout show", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_show,
     "Draw how files are read, and list their replicas",
     "Gives each replica's predicted and measured gain. " ANY_USER},
    {"layout advise", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_advise,
     "Say which partial replicas would pay", "Changes nothing. " ANY_USER},
    {"layout build", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_build,
     "Build the advised replicas", "Returns once they exist. " ANY_USER},
    {"layout drop", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_drop,
     "Remove files' replicas, and forget their reads", ANY_OWNER},
    {"staging ls", "[NAME]", 0, 1, FOR_USERS | NO_VOLUME, command_staging_ls, "List staged arrays",
     OF_GROUP},
    {"staging put", "NAME VERSION FILE", 3, 3, FOR_USERS | NO_VOLUME, command_staging_put,
     "Stage the array in an .npy file", OF_GROUP, staging_put_options},
    {"staging get", "NAME VERSION FILE", 3, 3, FOR_USERS | NO_VOLUME, command_staging_get,
     "Write a staged array to an .npy file",
     "VERSION may be latest, and FILE - for standard output. " OF_GROUP, staging_get_options},
    {"staging persist", "NAME VERSION", 2, 2, FOR_USERS | NO_VOLUME, command_staging_persist,
     "Make a version durable, and one .npy file in the volume",
     "Prints the file's path. " OF_GROUP},
    {"staging rm", "NAME [VERSION]", 1, 2, FOR_USERS | NO_VOLUME, command_staging_rm,
     "Delete a version, or a whole variable", OF_GROUP},
    {"staging set", "NAME", 1, 1, FOR_USERS | NO_VOLUME, command_staging_set,
     "Set a variable's retention or redundancy class", OF_GROUP, staging_set_options},
    {"staging status", "", 0, 0, FOR_USERS | NO_VOLUME, command_staging_status,
     "Show the staging nodes and their applications", ON_NODE},
    {"staging backup", "", 0, 0, FOR_USERS | CHECKS_ROOT | NO_VOLUME, command_staging_backup,
     "Write all nodes' staged arrays to the volume", ON_NODE},
    {"staging restore", "", 0, 0, FOR_USERS | CHECKS_ROOT | NO_VOLUME, command_staging_restore,
     "Index all the staged arrays that the volume has", ON_NODE},
    {"simulate", "SCENARIO", 1, 1, FOR_USERS | NO_VOLUME, command_simulate,
     "Run the policies on a simulated system",
     "Needs no volume. docs/reference/simulator.md describes the file."},
    {"slurm check", "JOBSCRIPT", 1, 1, FOR_USERS | NO_VOLUME, command_slurm_check,
     "Check a job script's #DW and #BB directives", "As sbatch would. " ANY_USER,
     slurm_check_options},
    {"slurm pool", "", 0, 0, NO_VOLUME, command_slurm_pool, "Show how much Slurm may admit",
     "This is what the volume can take in every period; until it is calibrated, its capacity."},
    {"slurm step", "STEP ID JOBSCRIPT", 3, 3, NO_VOLUME, command_slurm_step,
     "Do one step of a job's life",
     "For burst_buffer.lua. STEP is setup, data_in, pre_run, data_out, teardown or hurry."},
    {"slurm node", "", 0, 0, NO_VOLUME, command_slurm_node, "Link a job to this node's own spaces",
     "For slurmd's Prolog and Epilog."},
    {"relay", "UID", 1, 1, 0, command_relay, "Carry out a user's request",
     "For spillwayd, which gives it the request on standard input."},
    {NULL},
};
