#!/bin/sh
# Makes the secrets that compose.yaml needs, and prints an admin's API key.
#
# Usage: ./init.sh [PATH_TO_CASEWORK]   Without a path, it builds the image and makes the key with that.
set -eu

here=$(dirname "$0")
if [ -e "$here/.env" ] || [ -e "$here/auth.toml" ]; then
  echo "$here already has .env or auth.toml. To start over, run 'docker compose down --volumes' and delete both." >&2
  exit 1
fi
if [ $# -eq 0 ]; then
  docker build --file "$here/../Dockerfile" --tag casework:local "$here/../.."
  set -- docker run --rm casework:local
fi

entry=$("$@" key new admin --grant admin)
# It holds only the key's hash, and the container's user must be able to read it.
(umask 022 && printf '%s\n' "$entry" >"$here/auth.toml")

umask 077
for name in POSTGRES_PASSWORD CASEWORK_SERVICE_TOKEN GRAFANA_PASSWORD; do
  echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >"$here/.env"
