# A login of its own for a test: journald and a systemd user manager, in private namespaces.
# Usage, as root: bash session.sh ROOT UID. It makes ROOT/session.ready, and ends when its input does.
set -euo pipefail
root=$1 uid=$2

if [ "${3:-}" != inside ]; then
  group=$(findmnt -nt cgroup2 -o TARGET | head -1)/$(basename "$root")
  mkdir "$group"
  trap 'find "$group" -depth -type d -exec rmdir {} +' EXIT
  # Its first process takes all the others with it when it ends.
  (echo $BASHPID >"$group/cgroup.procs"
   exec unshare --mount --cgroup --net --pid --fork --mount-proc bash "$0" "$root" "$uid" inside)
  exit
fi

test $$ = 1 || { echo "not in namespaces of its own" >&2; exit 1; }
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs -o mode=755 none /run
mount -t tmpfs none /var/log
mkdir -p /run/systemd/system /run/systemd/journald.conf.d /run/etc /run/etc-work
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work /etc
echo "trial:x:$uid:$uid::$root/home:/bin/sh" >>/etc/passwd
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n' >/run/systemd/journald.conf.d/trial.conf
/lib/systemd/systemd-journald </dev/null &
until [ -S /run/systemd/journal/stdout ]; do sleep 0.05; done

mkdir /sys/fs/cgroup/manager
install -d -m 700 "/run/user/$uid"
chown -R "$uid:$uid" "/run/user/$uid" /sys/fs/cgroup/manager
(echo $BASHPID >/sys/fs/cgroup/manager/cgroup.procs
 exec setpriv --reuid "$uid" --regid "$uid" --clear-groups env -i PATH=/usr/bin HOME="$root/home" \
   XDG_RUNTIME_DIR="/run/user/$uid" /lib/systemd/systemd --user </dev/null) &
until [ -S "/run/user/$uid/systemd/private" ] && [ -S "/run/user/$uid/bus" ]; do sleep 0.05; done

touch "$root/session.ready"
read -r _ || true
