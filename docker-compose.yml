# PostgreSQL, the service and a simulator worker. docs/deployment.md has the variables and the NPU profiles.

x-database: &database
  TILEWRIGHT_DB: postgresql://tilewright@${DATABASE_HOST:-postgres}/tilewright
  # Apart from the URL, so that it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it, for example to the output of `openssl rand -hex 24`}

x-tilewright: &tilewright
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

x-worker: &worker
  <<: *tilewright
  environment: *database
  healthcheck:
    test:
      - CMD
      - python3
      - -c
      - |
        import os, socket
        from tilewright.db.database import Database
        from tilewright.db.workers import list_workers
        workers = list_workers(Database(os.environ["TILEWRIGHT_DB"]))
        raise SystemExit(not any(it.alive and it.host == socket.gethostname() for it in workers))
    interval: 15s
    timeout: 10s
    start_period: 60s

x-npu-worker: &npu-worker
  <<: *worker
  # Whichever device is mapped, it is the container's first.
  command: [tilewright, worker, --device, "npu:0"]
  user: root # the device nodes belong to the driver's account on the host
  stop_grace_period: 70s # a trial may take 60
  volumes:
    - /usr/local/dcmi:/usr/local/dcmi:ro
    - /usr/local/bin/npu-smi:/usr/local/bin/npu-smi:ro
    - /usr/local/Ascend/driver/lib64:/usr/local/Ascend/driver/lib64:ro
    - /usr/local/Ascend/driver/version.info:/usr/local/Ascend/driver/version.info:ro
    - /etc/ascend_install.info:/etc/ascend_install.info:ro

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tilewright
      POSTGRES_DB: tilewright
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it, for example to the output of `openssl rand -hex 24`}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's temporary first server does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tilewright]
      interval: 5s
      start_period: 60s

  service:
    <<: *tilewright
    command: [tilewright, serve, --no-worker]
    environment:
      <<: *database
      TILEWRIGHT_HOST: 0.0.0.0
      TILEWRIGHT_PORT: ${SERVICE_PORT:-8000}
      TILEWRIGHT_READ_TOKEN: ${TILEWRIGHT_READ_TOKEN:?set it to 16 or more characters}
      TILEWRIGHT_WRITE_TOKEN: ${TILEWRIGHT_WRITE_TOKEN:?set it to 16 or more characters}
    ports:
      - ${SERVICE_ADDRESS:-127.0.0.1}:${SERVICE_PORT:-8000}:${SERVICE_PORT:-8000}
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import httpx; httpx.get("http://127.0.0.1:${SERVICE_PORT:-8000}/health", trust_env=False).raise_for_status()
      interval: 15s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *worker
    command: [tilewright, worker, --device, sim]

  # 910B and 910_93.
  npu-worker:
    <<: *npu-worker
    profiles: [npu]
    build:
      context: .
      args:
        BASE: ${CANN_IMAGE:-ascendai/cann:9.0.1-910b-ubuntu22.04-py3.11}
    devices:
      - /dev/davinci${NPU_INDEX:-0}
      - /dev/davinci_manager
      - /dev/devmm_svm
      - /dev/hisi_hdc

  # A missing device node stops a container from starting, and the 950 has other nodes.
  npu-worker-950:
    <<: *npu-worker
    profiles: [npu-950]
    build:
      context: .
      args:
        BASE: ${CANN_IMAGE:-ascendai/cann:9.0.1-950-ubuntu22.04-py3.11}
    devices:
      - /dev/davinci${NPU_INDEX:-0}
      - /dev/davinci_manager
      - /dev/hisi_hdc
      - /dev/ummu
      - /dev/uburma

volumes:
  postgres:
