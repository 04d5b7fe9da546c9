# Evenkeel with Temporal on PostgreSQL, a Kubernetes control plane and a real APISIX: see docs/installing.md.
# It is for trying things on one machine: the passwords are no secret, and ports are published on loopback only.
name: evenkeel

x-checks: &checks
  interval: 3s
  timeout: 5s
  retries: 60

x-our-image: &our-image
  build: .
  read_only: true
  cap_drop: [ALL]

x-etcd: &etcd
  image: registry.k8s.io/etcd:3.6.5-0
  entrypoint: [etcd]
  healthcheck:
    <<: *checks
    test: [CMD, etcdctl, endpoint, health]

services:
  evenkeel:
    <<: *our-image
    command: [run]
    environment:
      KUBECONFIG: /credentials/kubeconfig
      TEMPORAL_ADDRESS: temporal:7233
    volumes: [credentials:/credentials:ro]
    ports: [127.0.0.1:8080:8080]
    stop_grace_period: 30s
    depends_on:
      examples: { condition: service_completed_successfully }
      temporal-namespace: { condition: service_completed_successfully }
      apisix: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8081/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

  examples:
    <<: *our-image
    entrypoint: [node, dist/sandbox/compose/examples.js]
    command: [/credentials, https://kube-apiserver:6443, http://apisix:9180, cart]
    volumes: [credentials:/credentials:ro]
    depends_on:
      kube-apiserver: { condition: service_started }
      cart: { condition: service_started }

  # What the example Ingress leads to.
  cart:
    <<: *our-image
    entrypoint: [node, -e]
    command: ['http.createServer((request, response) => response.end(`cart: ` + request.url + `\n`)).listen(8080)']
    init: true

  # Temporal

  postgresql:
    image: postgres:17.10-alpine
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: temporal
    volumes: [postgresql:/var/lib/postgresql/data]
    healthcheck:
      <<: *checks
      # Over TCP, which is off while the image sets up a new database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]

  temporal-schema:
    image: temporalio/admin-tools:1.31.2
    entrypoint: [sh, /temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgresql
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: temporal
    volumes: [./deploy/compose/temporal-schema.sh:/temporal-schema.sh:ro]
    depends_on:
      postgresql: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.2
    environment:
      BIND_ON_IP: 0.0.0.0
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgresql
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/settings.yaml
    volumes: [./deploy/compose/temporal.yaml:/etc/temporal/settings.yaml:ro]
    ports: [127.0.0.1:7233:7233]
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, '7233']

  temporal-namespace:
    image: temporalio/admin-tools:1.31.2
    entrypoint: [sh, /temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes: [./deploy/compose/temporal-namespace.sh:/temporal-namespace.sh:ro]
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    image: temporalio/ui:2.52.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: [127.0.0.1:8233:8080]
    depends_on:
      temporal: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, '8080']

  # Kubernetes, with no nodes. Its own two images have no shell or HTTP client for a health check.

  credentials:
    <<: *our-image
    # A new volume belongs to root.
    user: '0'
    entrypoint: [node, dist/sandbox/compose/credentials.js]
    command: [/credentials, https://kube-apiserver:6443]
    volumes: [credentials:/credentials]

  kube-etcd:
    <<: *etcd
    command:
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://kube-etcd:2379
    volumes: [kube-etcd:/data]

  kube-apiserver:
    image: registry.k8s.io/kube-apiserver:v1.34.3
    entrypoint: [kube-apiserver]
    command:
      - --bind-address=0.0.0.0
      - --secure-port=6443
      - --etcd-servers=http://kube-etcd:2379
      - --tls-cert-file=/credentials/server.crt
      - --tls-private-key-file=/credentials/server.key
      - --authorization-mode=RBAC
      - --token-auth-file=/credentials/tokens.csv
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/credentials/service-account.key
      - --service-account-signing-key-file=/credentials/service-account.key
      - --service-cluster-ip-range=10.96.0.0/16
      - --endpoint-reconciler-type=none
      - --disable-admission-plugins=ServiceAccount
    volumes: [credentials:/credentials:ro]
    ports: [127.0.0.1:6443:6443]
    depends_on:
      credentials: { condition: service_completed_successfully }
      kube-etcd: { condition: service_healthy }

  kube-controller-manager:
    image: registry.k8s.io/kube-controller-manager:v1.34.3
    entrypoint: [kube-controller-manager]
    command:
      - --kubeconfig=/credentials/kubeconfig
      - --controllers=namespace,garbagecollector,endpointslice
      - --leader-elect=false
      - --secure-port=0
    volumes: [credentials:/credentials:ro]
    depends_on:
      examples: { condition: service_completed_successfully }

  # APISIX

  apisix-etcd:
    <<: *etcd
    command:
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://apisix-etcd:2379
    volumes: [apisix-etcd:/data]

  apisix:
    image: apache/apisix:3.18.0-debian
    volumes: [./deploy/compose/apisix.yaml:/usr/local/apisix/conf/config.yaml:ro]
    ports: [127.0.0.1:9080:9080, 127.0.0.1:9443:9443, 127.0.0.1:9180:9180]
    depends_on:
      apisix-etcd: { condition: service_healthy }
    healthcheck:
      <<: *checks
      # The image has no curl.
      test: [CMD, bash, -c, ': </dev/tcp/127.0.0.1/9180']

volumes:
  apisix-etcd:
  credentials:
  kube-etcd:
  postgresql:
