# On top of docker-compose.yml, for a host with no GPU.

x-cpu: &cpu
  environment:
    GROUNDQA_PROFILE: cpu

services:
  api: *cpu
  eval: *cpu
  scheduler: *cpu
  worker:
    <<: *cpu
    command: [groundqa, serve, worker, --slots, "${WORKER_SLOTS:-2}"]
  perception:
    <<: *cpu
    build:
      target: perception-cpu
      args:
        PIP_EXTRA_INDEX_URL:
    deploy: !reset null
