# The replicated stack. Copy deploy/env.example to deploy/.env, fill it in, and run one of:
#   docker compose --env-file deploy/.env up -d --build                               the real market
#   docker compose --env-file deploy/.env --profile trading up -d --build             with the signer
#   docker compose --env-file deploy/.env --env-file deploy/demo.env up -d --build    a simulated market
# See docs/deployment.md.
name: slabscout

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 2m

x-slabscout: &slabscout
  <<: *service
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]

x-role: &role
  <<: *slabscout
  user: "10001:10001"
  env_file:
    - { path: deploy/secrets.env, required: false }
  environment:
    SLABSCOUT_CONFIG: /etc/slabscout/${CONFIG_FILE:-slabscout.toml}
    SLABSCOUT_LISTEN: 0.0.0.0:8787
    PGPASSWORD: ${DATABASE_PASSWORD:?see deploy/env.example}
    VIEW_TOKEN: ${VIEW_TOKEN:?see deploy/env.example}
    OPERATE_TOKEN: ${OPERATE_TOKEN:?see deploy/env.example}
  volumes:
    # The folder and not the file, so that a reload sees a file that an editor has replaced.
    - &config ./deploy/config:/etc/slabscout:ro
  depends_on:
    kafka: { condition: service_healthy }
    postgres: { condition: service_healthy }
  healthcheck:
    <<: *healthcheck
    test: [CMD, slabscout, ready]

services:
  ingest:
    <<: *role
    command: [run, --role, ingest]
    deploy: { replicas: 2 }

  rules:
    <<: *role
    command: [run, --role, rules]
    deploy: { replicas: 2 }

  notifier:
    <<: *role
    command: [run, --role, notifier]
    deploy: { replicas: 2 }
    volumes:
      - *config
      - signer-socket:/run/slabscout-signer:ro

  api:
    <<: *role
    command: [run, --role, api]
    ports: ["127.0.0.1:${API_PORT:-8787}:8787"]

  signer:
    <<: *slabscout
    profiles: [trading]
    user: "10002:10002"
    working_dir: /var/lib/slabscout-signer
    command:
      - signer
      - serve
      - --key=${SIGNER_KEY:-/var/lib/slabscout-signer/wallet.json}
      - --mandate=/etc/slabscout-signer/${MANDATE_FILE:-mandate.toml}
      - --audit-log=/var/lib/slabscout-signer/audit.log
      - --socket=/run/slabscout-signer/signer.sock
      - --allow-uid=10001
    environment:
      SLABSCOUT_ADMIN_SOCKET: /var/lib/slabscout-signer/admin.sock
      SLABSCOUT_SIGNER_RPC_URL: ${SIGNER_RPC_URL:-https://api.mainnet-beta.solana.com}
    volumes:
      - ./deploy/mandates:/etc/slabscout-signer:ro
      - signer-state:/var/lib/slabscout-signer
      - signer-socket:/run/slabscout-signer
      - demo-wallet:/var/lib/slabscout-demo:ro
    networks: [signer]
    depends_on:
      sandbox: { condition: service_healthy, required: false }
    healthcheck:
      <<: *healthcheck
      test: [CMD, test, -S, /run/slabscout-signer/signer.sock]

  sandbox:
    <<: *slabscout
    profiles: [demo]
    # A new sandbox is a new market, which the stored book no longer describes.
    restart: "no"
    # The signer takes only a key that its own user owns.
    user: "10002:10002"
    working_dir: /var/lib/slabscout-demo
    entrypoint: [sh, -c]
    command: ["rm -f wallet.json && exec slabscout sandbox --wallet-out wallet.json"]
    environment:
      SLABSCOUT_LISTEN: 0.0.0.0:8899
    volumes:
      - demo-wallet:/var/lib/slabscout-demo
    networks: [default, signer]
    healthcheck:
      <<: *healthcheck
      test: [CMD, sh, -c, "test -s wallet.json && slabscout ready"]

  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # A lone broker has no replica to recover from, and Postgres holds offsets into its log.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *healthcheck
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 20s
      timeout: 15s

  postgres:
    <<: *service
    image: postgres:19.0-trixie
    shm_size: 256m
    environment:
      POSTGRES_DB: slabscout
      POSTGRES_PASSWORD: ${DATABASE_ADMIN_PASSWORD:?see deploy/env.example}
      DATABASE_PASSWORD: ${DATABASE_PASSWORD:?see deploy/env.example}
      DATABASE_READER_PASSWORD: ${DATABASE_READER_PASSWORD:?see deploy/env.example}
    volumes:
      - ./deploy/postgres:/docker-entrypoint-initdb.d:ro
      # Here the image sees another major version's data, and refuses to start. See "Upgrading" in docs/deployment.md.
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *healthcheck
      # Over TCP, which stays closed until the roles exist.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:13.3.2
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see deploy/env.example}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/market.json
      DATABASE_READER_PASSWORD: ${DATABASE_READER_PASSWORD:?see deploy/env.example}
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

networks:
  signer:

volumes:
  kafka:
  postgres:
  prometheus:
  grafana:
  signer-socket:
  signer-state:
  demo-wallet:
