# Secrets and settings go in a file .env beside this one; docs/deploy.md shows how to make it.
# Settings take their environment form:
#   ANTHROPIC_API_KEY=...
#   DEPUTY_SERVER__PUBLIC_URL=https://deputy.example.com

x-deputy: &deputy
  build:
    context: .
    dockerfile: deploy/Dockerfile
  # Reaps the helper processes that git leaves behind when a fetch is cancelled.
  init: true
  restart: unless-stopped
  # Work in hand gets 20 seconds.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    DEPUTY_SERVER__ADMIN_TOKEN: ${DEPUTY_SERVER__ADMIN_TOKEN:?generate it with `openssl rand -hex 32` and put it in .env}
    DEPUTY_SERVER__ENCRYPTION_KEY: ${DEPUTY_SERVER__ENCRYPTION_KEY:?generate it with `openssl rand -hex 32` and put it in .env}
    # Hexadecimal passwords need no escaping in an address.
    DEPUTY_DATABASE__URL: postgres://deputy:${POSTGRES_PASSWORD:?generate it with `openssl rand -hex 32` and put it in .env}@postgres/deputy
    DEPUTY_CACHE__REDIS_URL: redis://:${REDIS_PASSWORD:?generate it with `openssl rand -hex 32` and put it in .env}@redis
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *deputy
    command: [serve, --role, web]
    ports:
      - "127.0.0.1:8080:8080"

  # For more of them: docker compose up --detach --scale worker=3
  worker:
    <<: *deputy
    command: [serve, --role, worker]

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: deputy
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?generate it with `openssl rand -hex 32` and put it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=deputy]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7.4-bookworm
    restart: unless-stopped
    # It holds only the cache, so any entry may go to make room.
    command:
      - redis-server
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - allkeys-lru
      - --requirepass
      - &redis-password ${REDIS_PASSWORD:?generate it with `openssl rand -hex 32` and put it in .env}
    environment:
      REDISCLI_AUTH: *redis-password
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s

  # A local model, at http://ollama:11434.
  ollama:
    image: ollama/ollama:0.24.0
    profiles: [ollama]
    restart: unless-stopped
    volumes:
      - ollama:/root/.ollama
    healthcheck:
      test: [CMD, ollama, list]
      interval: 15s

volumes:
  data:
  postgres:
  redis:
  ollama:
