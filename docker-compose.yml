# Put settings in a file .env beside this one, in their environment form:
#   ANTHROPIC_API_KEY=...
#   DEPUTY_FORGES__GITHUB__KIND=github
services:
  deputy:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    # Reaps the helper processes that git leaves behind when a fetch is cancelled.
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:8080:8080"
    env_file:
      - path: .env
        required: false
    volumes:
      - data:/data

volumes:
  data:
