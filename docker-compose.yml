# Temporal on PostgreSQL, its UI, Valkey, an S3 server and midcourse workers. See docs/deployment.md.
# Neither Temporal nor Valkey asks for credentials here, so ports are published on loopback only.
#
# Settings, from your shell or .env:
#   MIDCOURSE_AGENTS   the folder with midcourse.config.ts (./agents). It is mounted read-only and read as uid 1000,
#                      and can import midcourse and zod without installing them.
#   OPENAI_API_KEY, OPENAI_BASE_URL, ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL   are passed to the workers.
#   POSTGRES_PASSWORD (temporal), HISTORY_SHARDS (512)   are fixed at the first start.
#   S3_SECRET_KEY (midcourse)   the secret of the store's access key.
#
# Finished executions are kept for 90 days. Run `midcourse server stop` first, since the embedded server may hold the
# same ports. To reach the stack from this machine:
#   export TEMPORAL_ADDRESS=127.0.0.1:7233 MIDCOURSE_REDIS_URL=redis://127.0.0.1:6379 MIDCOURSE_UI_URL=http://127.0.0.1:8233
#   export MIDCOURSE_STORE=s3://midcourse AWS_ENDPOINT_URL_S3=http://127.0.0.1:8333 AWS_REGION=us-east-1
#   export AWS_ACCESS_KEY_ID=midcourse AWS_SECRET_ACCESS_KEY=midcourse
name: midcourse

x-database-password: &database-password ${POSTGRES_PASSWORD:-temporal}

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: midcourse
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-midcourse}

x-seaweedfs-image: &seaweedfs-image chrislusf/seaweedfs:4.18

x-setup-job: &setup-job
  image: temporalio/admin-tools:1.31.2
  entrypoint: [/bin/sh]
  volumes:
    - ./docker:/setup:ro

services:
  postgres:
    image: postgres:16.15-bookworm
    restart: unless-stopped
    # Each of Temporal's four services may open 30 connections.
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *database-password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the first start runs a temporary server that listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  schema:
    <<: *setup-job
    command: [/setup/setup-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: *database-password
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      # This cannot be changed after the first start.
      NUM_HISTORY_SHARDS: ${HISTORY_SHARDS:-512}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/midcourse.yaml
    volumes:
      - ./docker/dynamic-config.yaml:/etc/temporal/config/dynamicconfig/midcourse.yaml:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    <<: *setup-job
    command: [/setup/setup-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # The UI is served over plain HTTP, where some browsers drop secure cookies and signals would fail.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports:
      - 127.0.0.1:8233:8080
    depends_on:
      temporal: { condition: service_healthy }

  # Carries live tokens only, so it keeps nothing on disk.
  valkey:
    image: valkey/valkey:9.0.6-alpine
    restart: unless-stopped
    command: [valkey-server, --save, ""]
    ports:
      - 127.0.0.1:6379:6379
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 30

  # The store. Its volume belongs with the database's: back them up together.
  s3:
    image: *seaweedfs-image
    restart: unless-stopped
    command:
      - server
      - -s3
      - -ip=s3
      - -ip.bind=0.0.0.0
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=256
    environment: *s3-keys
    volumes:
      - s3:/data
    ports:
      - 127.0.0.1:8333:8333
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

  bucket:
    <<: *setup-job
    image: *seaweedfs-image
    command: [/setup/setup-bucket.sh]
    environment:
      MASTER: s3:9333
      BUCKET: midcourse
    depends_on:
      s3: { condition: service_healthy }

  # The command and the health check are in the Dockerfile.
  worker:
    build: .
    restart: unless-stopped
    # Reaps the processes that tools leave behind.
    init: true
    # A stopping worker gives its calls 30 s to finish.
    stop_grace_period: 45s
    environment:
      <<: *s3-keys
      MIDCOURSE_STORE: s3://midcourse
      AWS_ENDPOINT_URL_S3: http://s3:8333
      AWS_REGION: us-east-1
      TEMPORAL_ADDRESS: temporal:7233
      MIDCOURSE_REDIS_URL: redis://valkey:6379
      MIDCOURSE_UI_URL: http://127.0.0.1:8233
      # Those without a value come from your shell or .env.
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
    volumes:
      - ${MIDCOURSE_AGENTS:-./agents}:/app/agents:ro
    depends_on:
      namespace: { condition: service_completed_successfully }
      valkey: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }

volumes:
  postgres:
  s3:
