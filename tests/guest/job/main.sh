# Runs as root in the guest. Each `check` prints a line that test_guest.py reads.
export PATH=/opt/reaper/bin:/usr/sbin:/usr/bin HOME=/root COLUMNS=200 JOB=$PWD/job
site=$(echo /opt/reaper/lib/python3*/site-packages)
rm -r "$site/reaper" && cp -a reaper "$site/" && chmod -R a+rX "$site/reaper"

check() {
  if (eval "$2"); then echo "@@ ok $1"; else echo "@@ failed $1"; fi
}
as() { setpriv --reuid "$1" --regid "$1" --init-groups env HOME="/home/$1" "${@:2}"; }
make_run() { as "$1" sh -c 'mkdir -p "$0/sub" && echo data >"$0/sub/file"' "$2"; }
days_later() { date -s "@$(($(date +%s) + $1 * 86400))" >/dev/null; }
await() {
  local end=$(($(cut -d. -f1 /proc/uptime) + 400))
  until eval "$1"; do
    (($(cut -d. -f1 /proc/uptime) < end)) || { echo "gave up on: $1"; return 1; }
    sleep 2
  done
}
# run USER ARGUMENT...: reaper, through forks.py. What it prints is also in /run/said.
run() {
  echo "$1\$ reaper ${*:2}"
  printf '%s\0' "$@" >/run/call
  echo >/run/calls
  read -r status </run/statuses
  cat /run/said
  return "$status"
}
# mount_nfs VERSION PATH POINT: each mount has a cache of its own, as another host has.
mount_nfs() {
  mkdir -p "$3"
  mount -t nfs -o "vers=$1,nosharecache,actimeo=600" "127.0.0.1:/srv/$2" "$3"
}

mkfifo /run/calls /run/statuses
systemd-run -q python3 -W ignore "$JOB/mailbox.py"
systemd-run -q /opt/reaper/bin/python3 "$JOB/forks.py"

modprobe nfs
mkdir -p /etc/nfs.conf.d
printf '[nfsd]\nhost=127.0.0.1\ngrace-time=10\nlease-time=10\n' >/etc/nfs.conf.d/test.conf
echo 10 >/proc/sys/fs/nfs/nlm_grace_period
id=0
for squash in no_root_squash root_squash all_squash; do
  install -d -m 1777 /srv/$squash
  echo "/srv/$squash 127.0.0.1(rw,async,no_subtree_check,$squash,fsid=$((++id)))"
done >/etc/exports
systemctl restart nfs-server

. "$JOB/nfs.sh"
. "$JOB/service.sh"
echo "@@ ok end"
