# shellcheck shell=bash
# What both jobs need: the cluster's settings, and the checkout's `groundqa` on PATH.

fail() {
  echo "error: $1" >&2
  exit 2
}

[[ -r .env ]] || fail "cannot read $PWD/.env; run deploy/configure, and submit as the same user"
set -a
# shellcheck source=/dev/null
source ./.env
set +a

[[ ${CLUSTER_ADDRESS:-} ]] || fail "set CLUSTER_ADDRESS in .env"
export GROUNDQA_HOME=$STATE_FOLDER GROUNDQA_RECORDING_DIRS=$RECORDINGS_FOLDER
export HF_HOME=$STATE_FOLDER/huggingface
export GROUNDQA_DATABASE_URL=postgresql://groundqa:$POSTGRES_PASSWORD@$CLUSTER_ADDRESS:${POSTGRES_PORT:-5432}/groundqa
export GROUNDQA_BROKER_URL=redis://:$REDIS_PASSWORD@$CLUSTER_ADDRESS:${REDIS_PORT:-6379}/0

# A worker that cannot see the files would fail every frame that it took.
for folder in "$STATE_FOLDER" "$RECORDINGS_FOLDER"; do
  [[ -d $folder ]] || fail "$folder is missing on $HOSTNAME; mount it at the same path"
done

export PATH=$PWD/.venv/bin:$PATH
command -v groundqa >/dev/null || fail "groundqa is not installed in $PWD/.venv"
