#!/usr/bin/env bash
# A Slurm of two nodes on loopback, with all its files in an empty folder. It prints "ready" once it takes
# jobs (with SLURM_CONF=FOLDER/slurm.conf), or else why it cannot, and stops when its input ends.
#
# Example: tests/slurm.sh /tmp/slurm 46817 46818 46819
set -euo pipefail
folder=$1 controller_port=$2 first_port=$3 second_port=$4
PATH=$PATH:/usr/sbin
export SLURM_CONF=$folder/slurm.conf

give_up() {
  echo "$*"
  exit 1
}

for program in mungekey munged slurmctld slurmd sbatch; do
  command -v "$program" >/dev/null || give_up "no $program; install slurm-wlm and munge"
done
# The daemons can be held to one address, but only to that of the machine's name.
host=$(hostname -s)
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }') || true
[[ $address == 127.* ]] || give_up "this machine's name does not stand for a loopback address"

mkdir -p "$folder"/{state,spool/{first,second}}
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host($address)
SlurmctldPort=$controller_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=first NodeHostname=$host NodeAddr=$address Port=$first_port CPUs=2
NodeName=second NodeHostname=$host NodeAddr=$address Port=$second_port CPUs=2
PartitionName=test Nodes=ALL Default=YES State=UP
END

daemons=()
stop() {
  if [[ ${ready:-} ]]; then
    scancel --partition=test || true
    for _ in {1..50}; do [[ $(squeue --noheader) ]] || break; sleep 0.2; done
  fi
  kill "${daemons[@]}" 2>/dev/null || true
  wait
}
trap stop EXIT
start() {
  "$@" >>"$folder/$1.log" 2>&1 </dev/null &
  daemons+=($!)
}

mungekey --create --keyfile="$folder/munge.key"
start munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
  --pid-file="$folder/munged.pid" --seed-file="$folder/munge.seed"
for _ in {1..50}; do [[ -S $folder/munge.socket ]] && break; sleep 0.1; done
start slurmctld -D
start slurmd -D -N first
start slurmd -D -N second
while ((SECONDS < 20)) && kill -0 "${daemons[@]}" 2>/dev/null; do
  if [[ $(timeout 2 sinfo --noheader --format=%t 2>/dev/null) == idle ]]; then
    ready=yes
    break
  fi
  sleep 0.2
done
[[ ${ready:-} ]] || give_up "Slurm did not start: $(grep -hE 'fatal|rror' "$folder"/*.log | tail -n 1)"
echo ready
cat >/dev/null
