# On top of docker-compose.yml: this host runs no models and no worker. Slurm jobs do that.

x-no-local-server: &no-local-server
  environment:
    GROUNDQA_TRITON_URL: ${GROUNDQA_TRITON_URL:-}

services:
  api: *no-local-server
  eval: *no-local-server
  worker: !reset null
  perception: !reset null
