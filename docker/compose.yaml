# A Ray head, its workers, and MLflow on PostgreSQL. docs/clusters.md has the commands.
name: paclab

x-image: &image
  image: paclab:0.1.0
  build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
  init: true
  restart: unless-stopped

x-token: &token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in docker/.env, as docs/clusters.md shows}

x-worker: &worker
  <<: *image
  command: [ray, start, "--address=head:6379", --block]
  environment: *token
  shm_size: 4gb
  networks: [cluster]
  depends_on:
    head: { condition: service_healthy }

services:
  postgres:
    image: postgres:16.9-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?set it in docker/.env, as docs/clusters.md shows}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 3s
      retries: 20

  mlflow:
    <<: *image
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=/artifacts
    environment:
      PGPASSWORD: *password
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/artifacts"]
    networks: [cluster, database]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:5000/health"]
      interval: 3s
      retries: 40

  head:
    <<: *image
    command: [ray, start, --head, --port=6379, --num-cpus=0, --dashboard-host=0.0.0.0, --block]
    environment:
      <<: *token
      MLFLOW_TRACKING_URI: http://mlflow:5000
    shm_size: 4gb
    ports: ["127.0.0.1:8265:8265"]
    volumes: ["runs:/runs"]
    networks: [cluster]
    depends_on:
      mlflow: { condition: service_healthy }
    healthcheck:
      test: [CMD, ray, health-check]
      interval: 10s
      retries: 12

  worker:
    <<: *worker
    command: [ray, start, "--address=head:6379", "--num-cpus=${WORKER_CPUS:-1}", --block]
    deploy: { replicas: "${WORKERS:-2}" }

  gpu-worker:
    <<: *worker
    image: paclab:0.1.0-cuda
    build: { context: .., dockerfile: docker/Dockerfile, target: cuda }
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

networks:
  cluster:
  database: { internal: true }

volumes:
  artifacts:
  database:
  runs:
