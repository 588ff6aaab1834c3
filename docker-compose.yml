# One service on port 8000:   docker compose up
# A cluster on port 8080:     docker compose --profile cluster up proxy
# Both need WORDLATTICE_API_KEYS, and the cluster POSTGRES_PASSWORD. See docs/deployment.md.
# The default models need 4 GB of memory for each container, and 6 GB in the cache volume. WORDLATTICE_GRAPHS=en is light.
name: wordlattice

x-container: &container
  build: .
  init: true
  read_only: true
  tmpfs: ["/tmp"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 70s

x-settings: &settings
  WORDLATTICE_API_KEYS: ${WORDLATTICE_API_KEYS:-}
  WORDLATTICE_READ_ONLY_KEYS: ${WORDLATTICE_READ_ONLY_KEYS:-}
  WORDLATTICE_ALLOW_NO_KEY: ${WORDLATTICE_ALLOW_NO_KEY:-}
  WORDLATTICE_ALLOWED_ORIGINS: ${WORDLATTICE_ALLOWED_ORIGINS:-}
  WORDLATTICE_WEBHOOK_URL: ${WORDLATTICE_WEBHOOK_URL:-}
  WORDLATTICE_WEBHOOK_SECRET: ${WORDLATTICE_WEBHOOK_SECRET:-}
  WORDLATTICE_GRAPHS: ${WORDLATTICE_GRAPHS:-}
  WORDLATTICE_DEFAULT_MODEL: ${WORDLATTICE_DEFAULT_MODEL:-}
  WORDLATTICE_DRAIN_SECONDS: 60

x-database: &database
  WORDLATTICE_DATABASE_URL: postgresql://wordlattice@postgres/wordlattice
  PGPASSWORD: ${POSTGRES_PASSWORD:-}

# In the cluster, /data only holds large uploads while they are worked on.
x-member: &member
  <<: *container
  profiles: [cluster]
  volumes: ["${GRAPHS:-graphs}:/graphs:ro", "cache:/cache", "/data"]
  depends_on:
    postgres: {condition: service_healthy}

services:
  wordlattice:
    <<: *container
    environment: *settings
    ports: ["${BIND:-127.0.0.1}:8000:8000"]
    volumes: ["${GRAPHS:-graphs}:/graphs:ro", "cache:/cache", "data:/data"]

  proxy:
    profiles: [cluster]
    image: docker.io/library/nginx:1.28-alpine
    restart: unless-stopped
    ports: ["${BIND:-127.0.0.1}:8080:8080"]
    volumes: ["./docker/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    stop_grace_period: 70s
    depends_on:
      replica: {condition: service_healthy}
      worker: {condition: service_started}

  replica:
    <<: *member
    environment:
      <<: [*settings, *database]
      WORDLATTICE_JOBS_AT_ONCE: 0
    deploy:
      replicas: ${REPLICAS:-2}

  worker:
    <<: *member
    command: [worker]
    environment:
      <<: [*settings, *database]
    healthcheck: {disable: true}  # it has no port
    deploy:
      replicas: ${WORKERS:-2}

  postgres:
    profiles: [cluster]
    image: docker.io/library/postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: wordlattice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    command: [postgres, -c, max_connections=300]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wordlattice]
      interval: 2s
      retries: 60

volumes:
  graphs:
  cache:
  data:
  postgres:
