#!/usr/bin/env bash
# Run a command beside a one-node Slurm of its own, on loopback. Needs root, and Debian's slurm-wlm and munge.
#   sudo tests/slurm.sh .venv/bin/pytest tests/test_slurm.py
set -euo pipefail
home=$(mktemp -d)
chmod 755 "$home"
trap 'scancel --me || true; kill $(jobs -p); wait; rm -r "$home"' EXIT
export SLURM_CONF=$home/slurm.conf DRFKIT_TEST_SLURM=1
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$home/munge.socket,cred_expire=5
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
KillWait=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES
CONF
mungekey --create --keyfile "$home/munge.key"
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
  --pid-file "$home/munged.pid" --seed-file "$home/munged.seed" 2>"$home/munged.log" &
sleep 1
slurmctld -D >/dev/null 2>&1 &
slurmd -D >/dev/null 2>&1 &
for _ in $(seq 30); do
  [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ] && { "$@"; exit; }
  sleep 1
done
tail "$home"/*.log
exit 1
