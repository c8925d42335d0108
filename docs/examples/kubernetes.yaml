# Three nodes, the rules service and two gateways, over an etcd of your own (not the one that Kubernetes runs on).
# Set the images and TOLLGATE_ETCD, and first make four secrets. Pods follow a change to them without a restart.
#   kubectl create secret generic tollgate --from-file=password --from-file=cluster-secret \
#     --from-file=admin-token --from-file=rules-token
#
#   tollgate:6390           for Tollgate's client and Redis Cluster clients
#   tollgate-forward:6391   for plain Redis clients
#   tollgate-gateway:8390   for a proxy's forward-auth checks
#   tollgate-rules:7390     for `tollgate rules apply` and the console
apiVersion: v1
kind: Service
metadata:
  name: tollgate
spec:
  clusterIP: None
  # Any running node can tell a client where the keys are.
  publishNotReadyAddresses: true
  selector: { app: tollgate }
  ports:
    - { name: resp, port: 6390 }
---
# Its endpoints are the nodes that have been ready once, and are not stopping. See the probes below.
apiVersion: v1
kind: Service
metadata:
  name: tollgate-forward
spec:
  selector: { app: tollgate }
  ports:
    - { name: forward, port: 6391 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tollgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: tollgate }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tollgate
spec:
  serviceName: tollgate
  replicas: 3
  # After a full stop, the keys are all back only when the nodes are. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: { app: tollgate }
  template:
    metadata:
      labels: { app: tollgate }
    spec:
      terminationGracePeriodSeconds: 45
      securityContext: { runAsNonRoot: true, fsGroup: 65532 }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: { app: tollgate }
      containers:
        - name: tollgate
          image: tollgate:0.2.0
          args: [
            serve,
            "--advertise=$(POD_IP):6390",
            --forward-port=6391,
            "--metrics=0.0.0.0:9390",
            --data-dir=/data,
            --threads=2,
            --password-file=/secrets/password,
            --cluster-secret-file=/secrets/cluster-secret,
          ]
          env:
            - { name: TOLLGATE_ETCD, value: "http://etcd:2379" }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: TOLLGATE_NODE_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          ports:
            - { name: resp, containerPort: 6390 }
            - { name: forward, containerPort: 6391 }
            - { name: metrics, containerPort: 9390 }
          # /readyz gates only the start, which paces an update. Later it fails on several nodes after each change
          # and whenever a follower lags, though they still answer. As a readiness probe it could empty the Service.
          startupProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            failureThreshold: 900
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          # Keys get half of the memory limit. A CPU limit would stall hand-overs.
          resources:
            requests: { cpu: "2", memory: 1536Mi }
            limits: { memory: 1536Mi }
          volumeMounts:
            - { name: data, mountPath: /data }
            # With subPath, a change to a secret would never arrive.
            - { name: secrets, mountPath: /secrets, readOnly: true }
      volumes:
        - name: secrets
          secret:
            secretName: tollgate
            items: [{ key: password, path: password }, { key: cluster-secret, path: cluster-secret }]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: tollgate-rules
spec:
  selector: { app: tollgate-rules }
  ports:
    - { name: http, port: 7390 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tollgate-rules
spec:
  serviceName: tollgate-rules
  # It has one SQLite file. Gateways keep their rules while it is down.
  replicas: 1
  selector:
    matchLabels: { app: tollgate-rules }
  template:
    metadata:
      labels: { app: tollgate-rules }
    spec:
      securityContext: { runAsNonRoot: true, fsGroup: 65532 }
      containers:
        - name: rules
          image: tollgate:0.2.0
          args: [
            control,
            "--listen=0.0.0.0:7390",
            --db=/data/rules.db,
            "--store=redis://tollgate:6390",
            --store-password-file=/secrets/password,
            --admin-token-file=/secrets/admin-token,
            --rules-token-file=/secrets/rules-token,
          ]
          ports:
            - { name: http, containerPort: 7390 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secrets, mountPath: /secrets, readOnly: true }
      volumes:
        - name: secrets
          secret:
            secretName: tollgate
            items:
              - { key: password, path: password }
              - { key: admin-token, path: admin-token }
              - { key: rules-token, path: rules-token }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: tollgate-gateway
spec:
  selector: { app: tollgate-gateway }
  ports:
    - { name: http, port: 8390 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tollgate-gateway
spec:
  replicas: 2
  selector:
    matchLabels: { app: tollgate-gateway }
  template:
    metadata:
      labels: { app: tollgate-gateway }
    spec:
      terminationGracePeriodSeconds: 45
      securityContext: { runAsNonRoot: true, fsGroup: 65532 }
      containers:
        - name: gateway
          image: tollgate:0.2.0
          # Add --upstream to make it a proxy, or list your proxy's network in the rules' trusted_proxies.
          args: [
            gateway,
            "--listen=0.0.0.0:8390",
            "--metrics=0.0.0.0:9390",
            "--rules=http://tollgate-rules:7390",
            --rules-cache=/cache/rules.copy,
            --rules-token-file=/secrets/rules-token,
            "--store=redis://tollgate:6390",
            --store-password-file=/secrets/password,
          ]
          ports:
            - { name: http, containerPort: 8390 }
            - { name: metrics, containerPort: 9390 }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          # It stops listening at SIGTERM, so the Service must have dropped it by then.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          volumeMounts:
            - { name: cache, mountPath: /cache }
            - { name: secrets, mountPath: /secrets, readOnly: true }
      volumes:
        - { name: cache, emptyDir: {} }
        - name: secrets
          secret:
            secretName: tollgate
            items: [{ key: password, path: password }, { key: rules-token, path: rules-token }]
