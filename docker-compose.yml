# The service on PostgreSQL, with a simulated plant. See docs/deployment.md.
name: softassay

x-softassay: &softassay
  build: .
  volumes: ["home:/data"]
  environment:
    SOFTASSAY_DATABASE_URL: postgresql://softassay@database:5432/softassay
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
    SOFTASSAY_TOKEN: ${SOFTASSAY_TOKEN:-}
    SOFTASSAY_NOTIFY: ${SOFTASSAY_NOTIFY:-}

services:
  database:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: softassay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, softassay]
      interval: 3s
      retries: 20

  # At its first start it writes the home's plant.toml, and has the home trust its certificate.
  simulator:
    build: .
    volumes: ["home:/data"]
    restart: unless-stopped
    command: [softassay, simulate, --serve, --home, /data, --host, simulator, --port, "4840", --speed, "720"]
    healthcheck:
      test: [CMD, test, -f, /data/plant.toml]
      interval: 3s
      retries: 20

  # Past batches, and a sensor trained on them. It does nothing once the sensor is deployed.
  setup:
    <<: *softassay
    depends_on:
      database: { condition: service_healthy }
      simulator: { condition: service_healthy }
    healthcheck: { disable: true }
    command:
      - sh
      - -ec
      - |
        softassay model status | grep -q titer && exit
        softassay simulate --out /data/past --batches 8
        softassay import --online /data/past/online.csv --assays /data/past/assays.csv
        softassay model retrain titer --target penicillin
        softassay model deploy titer --vessel F1 F2 F3 F4 --confirm-units

  service:
    <<: *softassay
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      setup: { condition: service_completed_successfully }
    ports: ["127.0.0.1:8000:8000"]

volumes:
  home:
  database:
