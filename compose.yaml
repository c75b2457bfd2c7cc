# Two replicas on PostgreSQL, behind a proxy. docs/guides/deploy.md shows how to use it.
name: cbhf

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: cbhf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on a local socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cbhf]
      interval: 2s
      retries: 30

  cbhf:
    build: .
    restart: unless-stopped
    command:
      - serve
      - postgresql://cbhf@database/cbhf
      - --host=0.0.0.0
      - --url=${CBHF_URL:-http://127.0.0.1:8000}
      - --actions=${CBHF_ACTIONS:?set it in .env}
    environment:
      CBHF_TOKEN: ${CBHF_TOKEN:?set it in .env}
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    depends_on:
      database:
        condition: service_healthy
    # Time to finish the requests in progress, and to store the models.
    stop_grace_period: 60s
    deploy:
      replicas: 2

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    configs:
      - source: proxy
        target: /etc/caddy/Caddyfile
    volumes:
      - certificates:/data
    depends_on:
      cbhf:
        condition: service_healthy

configs:
  proxy:
    content: |
      :8000 {
        reverse_proxy {
          dynamic a cbhf 8000 {
            refresh 5s
          }
          lb_try_duration 10s
        }
      }

volumes:
  certificates:
  database:
