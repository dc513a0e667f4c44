"""A real SLURM cluster of one node, on the loopback address, from Debian's slurm-wlm and munge."""

import os
import shutil
import socket
import subprocess
import time
from collections import namedtuple
from contextlib import ExitStack, contextmanager

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
MinJobAge=3600
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes={host} Default=YES State=UP
"""
Submission = namedtuple("Submission", "id state memory time comment")


def available():
    return os.geteuid() == 0 and all(map(shutil.which, ["munged", "slurmctld", "slurmd"]))


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def cluster(folder):
    """Start the daemons, and yield the environment in which SLURM's commands reach them."""
    (folder / "bin").mkdir(parents=True)
    configuration = folder / "slurm.conf"
    host, ports = socket.gethostname().split(".")[0], [_free_port(), _free_port()]
    configuration.write_text(CONFIGURATION.format(host=host, folder=folder, ports=ports))
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "munge.key").chmod(0o600)
    # The executor clears SLURM's variables, SLURM_CONF among them, before it calls srun.
    srun = folder / "bin/srun"
    srun.write_text(f'#!/bin/sh\nSLURM_CONF={configuration} exec {shutil.which("srun")} "$@"\n')
    srun.chmod(0o755)
    env = os.environ | {"SLURM_CONF": str(configuration)}
    env["PATH"] = f"{folder / 'bin'}:{env['PATH']}"
    munge = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
    daemons = [
        ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *munge],
        ["slurmctld", "-D"],
        ["slurmd", "-D"],
    ]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))
        for command in daemons:
            daemon = stack.enter_context(subprocess.Popen(command, env=env, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            time.sleep(1)
        stack.callback(subprocess.run, ["scancel", "--partition=main"], env=env)
        subprocess.run(["srun", "true"], env=env, check=True, timeout=60)
        yield env


def jobs(env):
    """Every submission so far, but for the first, which only tried the node."""
    fields = ["squeue", "--noheader", "--states=all", "--sort=i", "--format=%i|%T|%m|%l|%k"]
    listing = subprocess.run(fields, env=env, capture_output=True, text=True, check=True).stdout
    return [Submission(*line.split("|")) for line in listing.splitlines()][1:]
