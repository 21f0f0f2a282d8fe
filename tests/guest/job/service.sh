# The service, installed as docs/systemd.md says, with config/scratch.toml.
sed -e 's/mail.example.org/127.0.0.1:2525/' -e 's/^schedule.*/schedule = "every 1h"/' \
  -e '/^dry_run/d' config/scratch.toml >sample.toml
{
  cat sample.toml
  configure /volume 'schedule = "every 1h"'
  configure /missing 'schedule = "every 1h"'
} >my-reaper.toml
rm /root/.local/state/reaper/audit.jsonl # of the sweeps by hand in nfs.sh
install -d -m 3777 /scratch /volume
mount -t tmpfs none /volume

# Every `install` and `systemd-sysusers` of the manual, but for the drop-in for NFS.
grep -E '^(install|systemd-sysusers)' docs/systemd.md | grep -v nfs.conf | bash -ex

sweeps() { journalctl -q -o cat -u reaper | grep '"swept"' | grep -c '"/scratch"'; }
sweep_after() {
  local before
  before=$(sweeps)
  days_later "$1"
  await '(($(sweeps) > before))'
}
# Warns, trashes, restores and empties in /scratch.
life() {
  for name in back gone; do make_run ana /scratch/ana/$name; done
  chmod 700 /scratch/ana
  : >/run/mail
  days_later 31
  before=$(sweeps)
  systemctl daemon-reload
  check "$1-service-starts" 'systemctl start reaper'
  await '(($(sweeps) > before))' || sweep_after 1
  check "$1-owner-is-warned" 'grep ana@example.org /run/mail && [[ -e /scratch/ana/gone ]]'
  sweep_after 8
  check "$1-runs-go-to-the-trash" '[[ ! -e /scratch/ana/gone && ! -e /scratch/ana/back ]]'
  check "$1-owner-restores" 'run ana restore /scratch/ana/back'
  sweep_after 8
  check "$1-trash-is-emptied" '[[ $(find /scratch -name file) == /scratch/ana/back/sub/file ]]'
  check "$1-audit-finds-the-log" 'run root audit && grep -q gone /run/said'
  check "$1-log-is-rotated" \
    'logrotate -f /etc/logrotate.d/reaper && ls /var/log/reaper/audit.jsonl-$(date +%Y%m%d)'
}

life disk

# The host replaces a filesystem. Another view of the old one shows what becomes of it.
make_run ana /volume/ana/old
mkdir /mnt/old
mount --bind /volume /mnt/old
mount --make-private /mnt/old
umount /volume
mount -t tmpfs none /volume
make_run ana /volume/ana/new
sweep_after 31
check service-follows-the-hosts-mounts \
  'await "[[ ! -e /volume/ana/new ]]" && [[ -e /mnt/old/ana/old/sub/file ]]'
check service-names-a-missing-root 'journalctl -q -u reaper | grep /missing | grep -q "not exist"'
check service-stops 'systemctl stop reaper && ! systemctl is-failed reaper'

# A unit that binds its root, as the drop-in of earlier releases does.
make_run ana /volume/top/ana/bound
days_later 31
systemd-run -q -u bound -p Type=exec -p ProtectSystem=strict -p ReadWritePaths="/volume/top /run" \
  -E XDG_STATE_HOME=/run/state sh -c 'until [ -e /run/go ]; do sleep 1; done
  exec /opt/reaper/bin/reaper sweep /volume/top --layout "{user}/{compute_id}" --older-than 30d'
mkdir /mnt/bound
mount --bind /volume /mnt/bound
mount --make-private /mnt/bound
umount /volume
touch /run/go
await '! systemctl -q is-active bound'
journalctl -q -o cat -u bound | tee /run/bound
check bound-service-spares-an-unmounted-filesystem \
  '[[ -e /mnt/bound/top/ana/bound/sub/file ]] && grep -q "host has unmounted" /run/bound'

install -d -m 3777 /srv/no_root_squash/scratch
mount_nfs 4.2 no_root_squash/scratch /scratch
install -m 640 -g reaper sample.toml /etc/reaper/reaper.toml
grep -E '^install.*nfs.conf' docs/systemd.md | bash -ex
life nfs
systemctl stop reaper
journalctl -q -o cat -u reaper | cut -c1-400
