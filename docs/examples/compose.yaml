# Three nodes, the rules service and a forward-auth gateway. From this folder:
#   mkdir -m 700 secrets
#   for name in password cluster-secret admin-token rules-token; do openssl rand -hex 32 > secrets/$name; done
#   chmod 644 secrets/*     # The containers' user must read them. The folder keeps the host's users out.
#   docker compose up -d
#   tollgate rules apply rules.toml --to http://localhost:7390 --admin-token-file secrets/admin-token
# A plain Redis client in this network uses redis://:password@tollgate:6391.
# To rotate a secret, write its file in place. A container does not see a file that is renamed over it.
name: tollgate

x-tollgate: &tollgate
  build: {context: ../.., dockerfile: docs/examples/Dockerfile}
  restart: unless-stopped

x-node: &node
  <<: *tollgate
  depends_on: [etcd]
  stop_grace_period: 40s
  environment:
    TOLLGATE_ETCD: http://etcd:2379
    TOLLGATE_DATA_DIR: /data
    TOLLGATE_FORWARD_PORT: "6391"
    TOLLGATE_PASSWORD_FILE: /run/secrets/password
    TOLLGATE_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret
  secrets: [password, cluster-secret]
  # One name for every running node, any of which answers for all the keys on its forwarding port.
  networks:
    default: {aliases: [tollgate]}

services:
  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    command:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-retention=1h
    restart: unless-stopped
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
  rules:
    <<: *tollgate
    command: [
      control,
      --listen=0.0.0.0:7390,
      --db=/data/rules.db,
      "--store=redis://node1:6390,redis://node2:6390,redis://node3:6390",
      --store-password-file=/run/secrets/password,
      --admin-token-file=/run/secrets/admin-token,
      --rules-token-file=/run/secrets/rules-token,
    ]
    secrets: [password, admin-token, rules-token]
    volumes: ["rules:/data"]
    ports: ["127.0.0.1:7390:7390"]
  # Add --upstream to make it a proxy, or list your proxy's network in the rules' trusted_proxies.
  gateway:
    <<: *tollgate
    depends_on: [rules]
    command: [
      gateway,
      --listen=0.0.0.0:8390,
      --rules=http://rules:7390,
      --rules-cache=/data/rules.copy,
      --rules-token-file=/run/secrets/rules-token,
      "--store=redis://node1:6390,redis://node2:6390,redis://node3:6390",
      --store-password-file=/run/secrets/password,
    ]
    secrets: [password, rules-token]
    volumes: ["gateway:/data"]
    ports: ["127.0.0.1:8390:8390"]

secrets:
  password: {file: ./secrets/password}
  cluster-secret: {file: ./secrets/cluster-secret}
  admin-token: {file: ./secrets/admin-token}
  rules-token: {file: ./secrets/rules-token}

volumes:
  etcd:
  node1:
  node2:
  node3:
  rules:
  gateway:
