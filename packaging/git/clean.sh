# Git runs this in place of ctxwarden's clean filter if that program is gone. It merges the held lines of the
# file named by $1 back in, so that a commit does not remove them.
saved=${0%/*}/$(printf %s "$1" | git hash-object --stdin)
if ! test -f "$saved.with" || ! work=$(mktemp -d); then
    exec cat
fi
trap 'rm -rf "$work"' EXIT
cat >"$work/file"

merge() {
    git cat-file blob ":0:$1" >"$work/index" &&
        git cat-file blob "$(cat "$saved.with")" >"$work/with" &&
        git merge-file -p "$work/index" "$work/with" "$saved.without" >"$work/hidden" || return
    if cmp -s "$work/index" "$work/hidden"; then
        cat "$work/file"
    elif grep -q "$(printf '\r')" "$work/index"; then
        git merge-file -p "$work/file" "$work/hidden" "$work/index"
    else
        tr -d '\r' <"$work/file" >"$work/plain" && git merge-file -p "$work/plain" "$work/hidden" "$work/index"
    fi
}

if merge "$1" >"$work/result" 2>/dev/null; then
    cat "$work/result"
else
    printf 'warning: ctxwarden is gone, and %s lacks text that it held; a commit would remove that text\n' "$1" >&2
    cat "$work/file"
fi
