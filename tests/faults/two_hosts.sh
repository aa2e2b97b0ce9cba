#!/usr/bin/env bash
# two_hosts.sh FOLDER MPIRUN COMMAND...
# Runs COMMAND as one rank on each of two hosts: network namespaces with names of their own, which reach only each
# other. The second has a disk of its own, and sees FOLDER.2 in place of FOLDER. The namespaces are $NAMESPACE-1 and
# $NAMESPACE-2, joined by the link `wire`. Exits with 77 if they cannot be made.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# on_host NUMBER COMMAND...
on_host() {
  # shellcheck disable=SC2016
  ip netns exec "$NAMESPACE-$1" unshare --uts sh -c 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"' "host-$1" "${@:2}"
}

remove_hosts() {
  for host in 1 2; do
    ip netns pids "$NAMESPACE-$host" 2>/dev/null | xargs -r kill -KILL 2>/dev/null || true
    ip netns delete "$NAMESPACE-$host" 2>/dev/null || true
  done
}

# mpirun calls this script as it would ssh, with a host and the words of a shell command.
if [ -n "${HIDDEN_FOLDER:-}" ]; then
  # shellcheck disable=SC2016
  on_host 2 sh -c 'mount --bind "$HIDDEN_FOLDER.2" "$HIDDEN_FOLDER" && eval "$0"' "${*:2}"
  exit
fi

export HIDDEN_FOLDER=$1 NAMESPACE=${NAMESPACE:-sidelight-$$}
mkdir -p "$HIDDEN_FOLDER.2"
trap remove_hosts EXIT
{
  ip netns add "$NAMESPACE-1" && ip netns add "$NAMESPACE-2" &&
    ip -n "$NAMESPACE-1" link add name wire type veth peer name wire netns "$NAMESPACE-2" &&
    on_host 2 mount --bind "$HIDDEN_FOLDER.2" "$HIDDEN_FOLDER"
} || exit 77
for host in 1 2; do
  ip -n "$NAMESPACE-$host" address add "192.0.2.$host/24" dev wire
  ip -n "$NAMESPACE-$host" link set lo up
  ip -n "$NAMESPACE-$host" link set wire up
done

# shellcheck disable=SC2016
on_host 1 "$2" --allow-run-as-root --host 192.0.2.1,192.0.2.2 -n 2 --bind-to none \
  --prtemca plm_ssh_agent "$(realpath "$0")" --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include wire \
  sh -c 'echo "rank $OMPI_COMM_WORLD_RANK is on $(uname -n)"; exec "$0" "$@"' "${@:3}"
