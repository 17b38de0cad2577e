# On top of docker-compose.yml: lets the jobs of deploy/slurm reach the database and the broker.

services:
  postgres:
    ports: ["${CLUSTER_ADDRESS:?give the IPv4 address that Slurm nodes reach}:${POSTGRES_PORT:-5432}:5432"]
  redis:
    ports: ["${CLUSTER_ADDRESS}:${REDIS_PORT:-6379}:6379"]
