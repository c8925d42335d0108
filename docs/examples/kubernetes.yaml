# Three nodes, over an etcd of your own (not the one that Kubernetes runs on). Set the image and TOLLGATE_ETCD, and first:
#   kubectl create secret generic tollgate --from-literal=password=...
# Clients use redis://:password@tollgate:6390.
apiVersion: v1
kind: Service
metadata:
  name: tollgate
spec:
  clusterIP: None
  # Readiness paces restarts. Any running node can tell a client where the keys are.
  publishNotReadyAddresses: true
  selector: { app: tollgate }
  ports:
    - { name: resp, port: 6390 }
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
  # After a full stop, every node's snapshot is needed.
  podManagementPolicy: Parallel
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
          image: tollgate:0.1.0
          args: [serve, "--advertise=$(POD_IP):6390", --data-dir=/data, "--metrics=0.0.0.0:9390", --threads=2]
          env:
            - { name: TOLLGATE_ETCD, value: "http://etcd:2379" }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: TOLLGATE_NODE_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: TOLLGATE_PASSWORD, valueFrom: { secretKeyRef: { name: tollgate, key: password } } }
          ports:
            - { name: resp, containerPort: 6390 }
            - { name: metrics, containerPort: 9390 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          # Keys get half of the memory limit. A CPU limit would stall hand-overs.
          resources:
            requests: { cpu: "2", memory: 1536Mi }
            limits: { memory: 1536Mi }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
