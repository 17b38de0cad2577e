# GroundQA on one host with an NVIDIA GPU. Run deploy/configure first: see docs/deployment.md.
name: groundqa

x-service: &service
  restart: unless-stopped
  logging: {driver: local}  # rotated, unlike the default
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 15s
  timeout: 15s
  retries: 4
  start_period: 2m

x-groundqa: &groundqa
  <<: *service
  user: ${RUN_AS:?run deploy/configure}
  init: true
  cap_drop: [ALL]

# The database holds absolute paths, so folders are mounted where the host has them.
x-app: &app
  <<: *groundqa
  build:
    context: .
    dockerfile: deploy/Dockerfile
    target: app
    args:
      EXTRAS: ${APP_EXTRAS:-app}
      PIP_EXTRA_INDEX_URL:
      PLUGINS:
  env_file: .env  # limits, and the keys of language models
  environment:
    GROUNDQA_HOME: ${STATE_FOLDER:?run deploy/configure}
    GROUNDQA_RECORDING_DIRS: ${RECORDINGS_FOLDER:?run deploy/configure}
    GROUNDQA_DATABASE_URL: postgresql://groundqa:${POSTGRES_PASSWORD:?run deploy/configure}@postgres:5432/groundqa
    GROUNDQA_BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/configure}@redis:6379/0
    GROUNDQA_TRITON_URL: ${GROUNDQA_TRITON_URL:-perception:8001}
    # The API needs these too: a run submitted while perception is down is pinned to them.
    GROUNDQA_PROFILE: ${GROUNDQA_PROFILE:-gpu}
    GROUNDQA_VERIFIER: ${GROUNDQA_VERIFIER:-}
    HF_HOME: ${STATE_FOLDER}/huggingface
    FORWARDED_ALLOW_IPS: "*"  # no port is published, so requests come through the proxy
  volumes:
    - type: bind
      source: ${STATE_FOLDER}
      target: ${STATE_FOLDER}
    - type: bind
      source: ${RECORDINGS_FOLDER}
      target: ${RECORDINGS_FOLDER}
      read_only: true
  stop_grace_period: 20s
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  postgres:
    <<: *service
    image: postgres:17
    # Each worker slot holds two connections.
    command: [postgres, -h, 0.0.0.0, -p, "5432", -c, "max_connections=${POSTGRES_CONNECTIONS:-1000}"]
    environment:
      POSTGRES_USER: groundqa
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      PGDATA: /var/lib/postgresql/data
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256mb
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      # Over TCP, because the server that sets up a new database has only a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, groundqa]

  redis:
    <<: *service
    image: redis:7.4
    command: [redis-server, /etc/redis.conf]
    configs: [{source: redis, target: /etc/redis.conf}]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, -h, 127.0.0.1, -p, "6379", ping]

  api:
    <<: *app
    command: [groundqa, serve, api, --host, 0.0.0.0, --port, "8000"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8000/healthz"]

  eval:
    <<: *app
    command: [groundqa, serve, eval, --host, 0.0.0.0, --port, "8003"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8003/healthz"]

  scheduler:
    <<: *app
    command: [groundqa, serve, scheduler]
    healthcheck:
      <<: *health
      test: [CMD, python, /usr/local/bin/check_presence.py, scheduler]

  worker:
    <<: *app
    command: [groundqa, serve, worker, --slots, "${WORKER_SLOTS:-4}"]
    stop_grace_period: 2m  # to finish the frames in hand
    healthcheck:
      <<: *health
      test: [CMD, python, /usr/local/bin/check_presence.py, worker]

  # It runs the model authors' code, so it gets no password, key, recording or dataset.
  perception:
    <<: *groundqa
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: perception-gpu
      args:
        PLUGINS:
    command: [groundqa, serve, perception, --host, 0.0.0.0, --port, "8001", --metrics-port, "8002"]
    environment:
      GROUNDQA_PROFILE: ${GROUNDQA_PROFILE:-gpu}
      GROUNDQA_DEVICE: ${GROUNDQA_DEVICE:-}
      GROUNDQA_PRECISION: ${GROUNDQA_PRECISION:-}
      GROUNDQA_VERIFIER: ${GROUNDQA_VERIFIER:-}
      HF_HOME: ${STATE_FOLDER}/huggingface
    volumes:
      - type: bind
        source: ${STATE_FOLDER}/huggingface
        target: ${STATE_FOLDER}/huggingface
    shm_size: 1gb  # Triton hands each batch to its Python backend in shared memory
    stop_grace_period: 20s
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${GPU_ID:-0}"]
              capabilities: [gpu]
    healthcheck:
      # A real inference: Triton's own health check stays green after its models have died.
      test: [CMD, python, -m, groundqa_perception.probe, "127.0.0.1:8001"]
      interval: 30s
      timeout: 90s
      retries: 3
      start_period: 30m  # the first start downloads the models

  proxy:
    <<: *service
    image: caddy:2.11
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      LISTEN_HOST: 0.0.0.0
      LISTEN_PORT: "8080"
      HEALTH_PORT: "8081"
      API_HOST: api
      API_PORT: "8000"
      EVAL_HOST: eval
      EVAL_PORT: "8003"
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro"]
    ports: ["${PUBLISH_AT:-127.0.0.1:8000}:8080"]
    stop_grace_period: 20s
    depends_on: [api, eval]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8081/"]

configs:
  # Nothing is saved, because the queue is rebuilt from the database.
  redis:
    content: |
      bind 0.0.0.0
      port 6379
      requirepass ${REDIS_PASSWORD}
      maxmemory-policy noeviction
      save ""

volumes:
  database:
