# Three nodes and a forward-auth gateway: TOLLGATE_PASSWORD=secret docker compose up
name: tollgate

x-node: &node
  build: &build {context: ../.., dockerfile: docs/examples/Dockerfile}
  depends_on: [etcd]
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    TOLLGATE_ETCD: http://etcd:2379
    TOLLGATE_DATA_DIR: /data
    TOLLGATE_PASSWORD: ${TOLLGATE_PASSWORD:?}

services:
  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    command: [etcd, --data-dir=/data, --listen-client-urls=http://0.0.0.0:2379, --advertise-client-urls=http://etcd:2379]
    volumes: ["etcd:/data"]
  node1:
    <<: *node
    command: [serve, --advertise=node1:6390]
    volumes: ["node1:/data"]
  node2:
    <<: *node
    command: [serve, --advertise=node2:6390]
    volumes: ["node2:/data"]
  node3:
    <<: *node
    command: [serve, --advertise=node3:6390]
    volumes: ["node3:/data"]
  # Add --upstream to make it a proxy, or list your proxy's network in the rules file's trusted_proxies.
  gateway:
    build: *build
    command: [gateway, --rules=/etc/rules.toml, --listen=0.0.0.0:8390]
    environment:
      TOLLGATE_STORE: redis://:${TOLLGATE_PASSWORD}@node1:6390,redis://:${TOLLGATE_PASSWORD}@node2:6390
    volumes: ["./rules.toml:/etc/rules.toml:ro"]
    ports: ["127.0.0.1:8390:8390"]

volumes:
  etcd:
  node1:
  node2:
  node3:
