# Sweeps by hand, on the kernel's NFS client and server.
MONTH=(--layout '{user}/{compute_id}' --older-than 30d)

for version in 3 4.2; do
  server=/srv/no_root_squash/v$version root=/mnt/v$version
  install -d -m 1777 $server
  for name in written open idle; do make_run ana $server/ana/$name; done
  days_later 31
  mount_nfs $version no_root_squash/v$version $root
  mount_nfs $version no_root_squash/v$version/ana /mnt/other
  find $root -ls >/dev/null
  echo more >>$server/ana/written/sub/file
  sleep infinity </mnt/other/open/sub/file &
  check "v$version-client-has-a-stale-time" '[[ $(find $root/ana/written -type f -mtime +30) ]]'
  run root sweep $root "${MONTH[@]}" --no-count-reads
  check "v$version-idle-run-goes" '[[ ! -e $server/ana/idle ]]'
  check "v$version-hidden-write-keeps" '[[ -e $server/ana/written/sub/file ]]'
  check "v$version-file-open-through-another-mount-keeps" '[[ -e $server/ana/open/sub/file ]]'
  kill $!
  wait $!
  umount /mnt/other $root
done

configure() {
  printf '[[roots]]\nurl = "%s"\nlayout = "{user}/{compute_id}"\n%s\n' "$1" "$2"
  printf '[[roots.rules]]\nolder_than = "30d"\n'
}
WARNS='warn_before = "7d"
notify = ["mailto://127.0.0.1:2525?from=reaper@example.org&to={owner}@example.org"]'

server=/srv/all_squash root=/mnt/squashed
mount_nfs 4.2 all_squash $root
as ben sh -c "umask 0; mkdir -p $root/ben/run && echo data >$root/ben/run/file"
configure $root "$WARNS" >/run/squashed.toml
configure $root '' >/run/plain.toml
configure $root 'publish = true' >/run/publishes.toml
days_later 31
check squashed-check-passes 'run ben check --config /run/plain.toml'
# The root is sticky, so the dates of the warnings cannot be published in it.
check squashed-sweeper-warns '! run ben sweep --config /run/squashed.toml &&
  grep -q "cannot publish.*sticky" /run/said && grep -q "Warned of 1 run" /run/said && [[ -e $server/ben/run ]]'
days_later 8
check squashed-sweeper-deletes \
  'run ben sweep --config /run/squashed.toml && [[ ! -e $server/ben/run ]]'
check squashed-check-says-why-it-cannot-publish \
  '! run ben check --config /run/publishes.toml && grep -q sticky /run/said'
run ben sweep --config /run/publishes.toml
check squashed-sweeper-leaves-no-litter \
  '! find $server -name ".reaper-tmp*" -o -name ".reaper-check*" | grep .'
umount $root

echo "127.0.0.1:/srv/all_squash $root nfs nofail 0 0" >>/etc/fstab
check bare-mount-point-fails-and-stays-bare \
  '! run root sweep --config /run/publishes.toml && [[ -z $(ls -A $root) ]]'
sed -i '$d' /etc/fstab
